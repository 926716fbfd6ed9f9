"""Roots that commit 8e0b1e4 left keep working."""

import csv
import json
import shutil
import subprocess
import sys

import pytest

from support.commands import read_json, served

ROOTS = ["classification", "regression", "interval", "channels"]


def cells(rows):
    def value(cell):
        try:
            return pytest.approx(float(cell), rel=1e-4, abs=1e-5)
        except ValueError:
            return cell

    return [{name: value(cell) for name, cell in row.items()} for row in rows]


def assert_predicts_as_stored(cli, folder):
    with (folder / "predictions.csv").open() as file:
        stored = cells(csv.DictReader(file))
    found = cli("predict", folder / "root", folder / "days.csv").rows
    for row, expected in zip(found, stored, strict=True):
        assert list(row) == list(expected)
        for name, cell in row.items():
            assert (cell if isinstance(expected[name], str) else float(cell)) == expected[name]


@pytest.mark.parametrize("name", ROOTS)
def test_a_stored_model_predicts_the_same(cli, released, name):
    assert_predicts_as_stored(cli, released(name))


def test_predict_does_not_wait_for_tensorflows_python_package(released):
    folder = released("classification")
    command = [sys.executable, "-Ximporttime", "-m", "densepack_pipelines", "predict", "--verbose"]
    done = subprocess.run(
        [*command, "root", "days.csv"], cwd=folder, capture_output=True, text=True
    )
    imported = {line.rpartition(" ")[2] for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "densepack.serving.predictor" in imported
    assert not imported & {"tensorflow", "apache_beam", "tfx"}


@pytest.mark.pipeline
@pytest.mark.parametrize("name", ROOTS)
def test_a_stored_model_is_the_baseline_and_the_warm_start(cli, released, name):
    folder = released(name)
    before = read_json(folder / "root/summary.json")
    unmoved = ["model.warm_start=served", "model.epochs=1", "model.learning_rate=1e-12"]
    cli("run", folder / "config.yaml", *(f"--set={setting}" for setting in unmoved)).ok()

    after = read_json(folder / "root/summary.json")
    assert after["rows"] == before["rows"] and after["drift"] == []
    assert after["baseline_metrics"] == pytest.approx(before["metrics"], abs=1e-4)
    assert len(served(folder / "root")) == 2
    if name == "interval":  # Its batch normalization moves, whatever the learning rate.
        assert after["metrics"] == pytest.approx(before["metrics"], abs=0.1)
    else:
        assert_predicts_as_stored(cli, folder)


def test_a_stored_version_is_listed_with_its_metrics(cli, released):
    root = released("classification") / "root"
    (entry,) = json.loads(cli("versions", root, "--json").ok().out)
    assert entry["served"] and not entry["damaged"] and entry["path"] == str(served(root)[0])
    assert entry["metrics"] == read_json(root / "summary.json")["metrics"]


@pytest.mark.pipeline
def test_the_rollback_of_a_stored_version_lasts(cli, released):
    folder = released("regression")
    (stored,) = served(folder / "root")
    shutil.copytree(stored, stored.with_name(str(int(stored.name) - 1)))
    cli("rollback", folder / "root").ok()
    assert f"version {stored.name} was rolled back" in cli("run", folder / "config.yaml").ok().out


def test_an_export_that_cannot_be_loaded_is_bad_input(cli, released):
    folder = released("regression")
    (version,) = served(folder / "root")
    (version / "assets.extra/origin.txt").unlink()  # As the stock Pusher leaves it, with no digest.
    (version / "variables/variables.index").write_text("cut")
    result = cli("predict", version, folder / "days.csv")
    assert result.status == 2 and "cannot load the model" in result.err


@pytest.mark.parametrize("name", ROOTS)
def test_a_stored_model_is_monitored(cli, released, name):
    folder = released(name)
    found = json.loads(cli("monitor", folder / "root", folder / "days.csv", "--json").ok().out)
    before = read_json(folder / "root/summary.json")
    assert found["rows"] == sum(before["rows"].values()) and found["expected"] == before["metrics"]
    assert "does not know its training rows" in found["warnings"][0]
