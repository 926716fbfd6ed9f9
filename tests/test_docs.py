"""The manual's `sh` commands and Python examples run, and its pages name every key."""

import re
import shlex
import shutil

import pytest
import tensorflow as tf
import yaml

import densepack
from densepack.settings.section import Section
from densepack_pipelines import load_config
from support.commands import read_json, served
from support.tables import REPOSITORY

PAGES = [
    REPOSITORY / "README.md",
    REPOSITORY / "CHANGELOG.md",
    REPOSITORY / "CONTRIBUTING.md",
    *sorted((REPOSITORY / "docs").glob("*.md")),
]


def blocks(language, pages=PAGES):
    pattern = re.compile(rf"^```{language}\n(.*?)^```", re.MULTILINE | re.DOTALL)
    return [block for page in pages for block in pattern.findall(page.read_text())]


@pytest.mark.pipeline
def test_the_commands_and_examples_run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(REPOSITORY / "configs", "configs")
    for line in dict.fromkeys(["densepack demo", *"".join(blocks("sh")).splitlines()]):
        program, *arguments = shlex.split(line, comments=True)
        assert program == "densepack"
        cli(*arguments).ok()
    assert read_json("demo/runs/traffic/summary.json")["metrics"]["accuracy"] > 0.9
    assert read_json("demo/runs/sensors/summary.json")["metrics"]["skill"] > 0.2
    assert len((tmp_path / "predictions.csv").read_text().splitlines()) == 15

    defined = {}
    for page in PAGES:
        names = {}
        for example in blocks("python", [page]):
            exec(example, names)
        defined[page.name] = names

    # The functions that the pages define are run too, by the steps that are meant to call them.
    (tmp_path / "from_the_manual.py").write_text(
        blocks("python", [REPOSITORY / "docs/improving.md"])[0]
    )
    monkeypatch.syspath_prepend(tmp_path)
    own = {"architecture": "from_the_manual:build", "loss": "from_the_manual:worst_error"}
    data = {"path": "demo/synthetic_days.csv", "label": "288", "columns": "1..287"}
    config = {"root": "own", "data": data, "model": own | {"task": "regression", "epochs": 2}}
    (tmp_path / "own.yaml").write_text(yaml.safe_dump(config))
    cli("run", "own.yaml", "--force").ok()
    assert len(densepack.load(served(tmp_path / "own")[0]).predict(data["path"])) == 730

    inputs = {str(name): tf.io.FixedLenFeature([], tf.float32) for name in range(289)}
    for name, names in defined.items():
        if function := names.get("preprocessing_fn"):
            assert traced(function, inputs, tmp_path / name)["dense_x"].shape in ([288], [24, 12])


def traced(function, feature_spec, folder):
    import apache_beam as beam
    import tensorflow_transform.beam as tft_beam
    from tensorflow_transform import DatasetMetadata
    from tensorflow_transform.tf_metadata.schema_utils import schema_as_feature_spec

    from densepack._upstream.local_runner import LocalRunner

    with tft_beam.Context(str(folder)):
        rows = beam.Pipeline(LocalRunner()) | beam.Create([dict.fromkeys(feature_spec, 1.0)])
        data = rows, DatasetMetadata.from_feature_spec(feature_spec)
        _, metadata = data | tft_beam.AnalyzeDataset(function)
    return schema_as_feature_spec(metadata.dataset_metadata.schema).feature_spec


@pytest.mark.parametrize("text", blocks("yaml"))
def test_each_config_loads(tmp_path, text):
    (tmp_path / "part.yaml").write_text(text)
    table = {"data": {"path": "days.csv", "label": "0", "columns": "1..288"}}
    config = load_config({} if "series:" in text else table, tmp_path / "part.yaml")
    assert config.spec.names


def test_every_key_is_documented():
    def sections(kind):
        return [kind, *(below for child in kind.__subclasses__() for below in sections(child))]

    manual = "".join(page.read_text() for page in PAGES)
    keys = {f.alias or key for kind in sections(Section) for key, f in kind.model_fields.items()}
    assert {key for key in keys if not re.search(rf"[`.{{ ]{key}[`:]", manual)} == set()


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#=]*)(?:#([^)]*))?\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor else []
            slugs = [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
            assert anchor in ["", *slugs], f"{page.name}: {target}#{anchor}"
