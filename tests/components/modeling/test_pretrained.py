"""`model.pretrained`: the network, its place in the blend, and its files."""

import json
import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import densepack
from densepack.artifacts.pretrained import PretrainedRecord
from densepack.modeling.pretrained import fetching, member
from densepack.modeling.pretrained.chronos import Chronos
from support.commands import DENSEPACK, read_json, served
from support.ingesting import ingested
from support.pretrained import tiny
from support.series import ONE, hours, lines
from support.tables import INPUTS, waves
from support.training import loaded

NAME = "amazon/chronos-2"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def network():
    with fetching.fetched(NAME) as checkpoint:
        return Chronos(checkpoint.config, checkpoint.weights())


@pytest.mark.parametrize("case", ["gaps", "covariates", "patches"])
def test_the_network_is_that_of_its_makers(network, case):
    stored = np.load(INPUTS.parent / "chronos_cases.npz")
    found = network(tf.constant(stored[f"{case} past"]), tf.constant(stored[f"{case} future"]))
    assert_allclose(found[:, 0], stored[case], atol=1e-4)


@pytest.mark.pipeline
def test_the_export_gives_the_network_the_whole_history_and_the_covariates(tmp_path, monkeypatch):
    monkeypatch.setattr(member.selection, "blended", lambda found, *_: np.eye(len(found))[-1])
    frame = waves(150, ["value", "cold"]).reset_index()
    data = {"series": ONE | {"known": "cold"}, "window": {"history": 24, "horizon": 6}}
    source = tiny(tmp_path / "tiny")
    model = loaded(tmp_path, frame, data, pretrained=source, architecture="linear", quantiles=[0.3])
    frame.loc[144:, "value"] = np.nan
    past, future = np.split(np.float32(frame[["value", "cold"]].T)[None], [144], axis=2)
    with fetching.fetched(source) as checkpoint:
        direct = Chronos(checkpoint.config, checkpoint.weights())(*map(tf.constant, (past, future)))
    found = model.predict(frame)[["q30", "prediction"]]
    assert_allclose(found, np.sort(direct[0, 0])[:, 1:3], rtol=1e-4)


@pytest.mark.pipeline
def test_a_model_that_does_not_help_is_dropped_with_its_weights(tmp_path):
    data = {"series": ONE, "window": {"history": 48, "horizon": 6}}
    frame = waves(400, ["value"]).reset_index()
    model = loaded(tmp_path, frame, data, pretrained=tiny(tmp_path / "tiny"), architecture="linear")
    assert "is dropped; on a sample" in (tmp_path / "run/curves.json").read_text()
    assert not PretrainedRecord.find(model.folder)


def test_its_windows_are_as_long_as_the_series_and_few_are_evaluated(saved):
    path = saved(lines(hours(3000)))
    found = ingested(path, {"pretrained": NAME}, series=ONE, window={"history": 24, "horizon": 6})
    assert (found.record.window.history, found.record.window.min_history) == (4096, 24)
    assert len(found.train) > 1900 and 40 < len(found.eval) <= 16_000 // (4096 // 16 + 2)


@pytest.mark.pipeline
def test_a_short_series_is_forecast_and_versions_share_the_weights(
    cli, saved, tmp_path, monkeypatch
):
    monkeypatch.setattr("densepack.core.files.LARGE", 10_000)
    tiny(tmp_path / "tiny")
    data = {"path": "days.csv", "series": ONE, "window": {"history": 8, "horizon": 8}}
    sections = {"root": "root", "data": data, "model": {"pretrained": "tiny"}, "gate": "none"}
    config = saved(json.dumps(sections), "c.yaml")
    for length in 14, 15:
        path = saved(waves(length, ["value"]).to_csv())
        said = " ".join(cli("run", config).ok().err.split())
    assert "too few windows to judge" in said and "so it makes 50% of the forecast" in said
    weights = [next(version.glob("variables/*.data-*")) for version in served(tmp_path / "root")]
    assert len(weights) == 2 and os.path.samefile(*weights)
    record = read_json(served(tmp_path / "root")[1] / PretrainedRecord.file_name)
    assert len(record["revision"]) == 64
    shutil.rmtree(tmp_path / "tiny")
    lines = densepack.load(tmp_path / "root").predict(path)
    assert lines.prediction.count() == 8 and pd.Timestamp(lines.time[0]) == hours(16)[-1]


def test_without_a_network_check_says_how_to_give_a_folder(saved, tmp_path):
    saved(lines(hours(100)))
    data = {"path": "days.csv", "series": ONE, "window": {"history": 8, "horizon": 2}}
    config = saved(json.dumps({"data": data, "model": {"pretrained": NAME}}), "c.yaml")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    done = subprocess.run(
        [*DENSEPACK, "check", config], env=offline, capture_output=True, text=True
    )
    assert done.returncode == 2 and "give that folder as model.pretrained" in done.stderr


def test_init_offers_it_in_a_comment_that_can_be_taken_up(cli, saved, tmp_path):
    cli("init", saved(lines(hours(100))), "-o", config := tmp_path / "c.yaml").ok()
    text = config.read_text()
    assert "478 MB" in text
    config.write_text(text.replace("# pretrained:", "pretrained:"))
    assert f"Pretrained: {NAME}, at " in cli("check", config).ok().out
