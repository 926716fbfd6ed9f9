"""The manual's `sh` commands and Python examples run, and its config page is complete."""

import re
import shlex
import shutil

from densepack import recipe, spec
from densepack_pipelines import config, load_config
from support.commands import read_json
from support.tables import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(language):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [block for page in PAGES for block in pattern.findall(page.read_text())]


def test_the_commands_and_examples_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(REPOSITORY / "configs", "configs")
    for line in "".join(blocks("sh")).splitlines():
        program, *arguments = shlex.split(line)
        assert program == "densepack"
        cli(*arguments).ok()
    assert read_json("demo/runs/traffic/summary.json")["metrics"]["accuracy"] > 0.9
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 15
    for example in blocks("python"):
        exec(example, {})
    for number, text in enumerate(blocks("yaml")):
        (tmp_path / f"{number}.yaml").write_text(text)
        load_config("configs/base.yaml", f"{number}.yaml")


def test_every_key_is_documented():
    page = (REPOSITORY / "docs" / "config.md").read_text()
    sections = [config.Config, config.Beam, config.Kubeflow, config.Resources, spec.Packing]
    sections += [recipe.Data, recipe.Split, recipe.Model, recipe.Limit, recipe.Checks]
    keys = {key for section in sections for key in section.model_fields}
    assert {key for key in keys if not re.search(rf"[`.{{ ]{key}[`:]", page)} == set()


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#=]+)[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
