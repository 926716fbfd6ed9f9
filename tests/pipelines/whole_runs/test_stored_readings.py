"""The store of readings, as `run`, `predict` and `clean` use it."""

import shutil

import pytest

from densepack.series.contents import Contents
from support import daily_files
from support.tables import write_config

pytestmark = [pytest.mark.pipeline, pytest.mark.usefixtures("small_trials")]


def test_runs_and_predictions_read_only_what_is_new_and_clean_keeps_that(
    cli, tmp_path, monkeypatch
):
    folder, root = tmp_path / "weeks", tmp_path / "root"
    daily_files.write(folder)
    data = daily_files.DATA | {"path": str(folder)}
    config = write_config(tmp_path, data=data, model={"architecture": "linear"})
    cli("run", config, "--until=transform").ok()
    before = daily_files.spans(root)
    daily_files.edit(folder)
    cli("run", config).ok()
    assert not list(root.glob("pipeline/Transform/transformed_examples"))

    cli("clean", config).ok()
    kept = daily_files.spans(root)
    assert len(kept) == 3 and len(kept.items() & before.items()) == 1

    read, parsed = Contents.read, []
    monkeypatch.setattr(
        Contents, "read", lambda *given: parsed.append(given[2].part.path) or read(*given)
    )
    expected = cli("predict", root, folder).rows
    assert cli("predict", root, folder).rows == expected and len(parsed) == 9
    shutil.rmtree(root / "pipeline/readings")
    assert cli("predict", root, folder).rows == expected and len(parsed) == 18
    assert not daily_files.spans(root)
