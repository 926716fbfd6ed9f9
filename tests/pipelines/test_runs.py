"""One root through a series of runs, as in a user's first week. The tests go in order."""

import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import densepack
from densepack_pipelines import fingerprints, load_config, roots
from support.commands import cached_steps, read_json, served
from support.tables import two_kinds, write_config, write_csv
from support.training import example

CLASSES = np.array(["-1", "=<script>alert(1)</script>"])
WRITTEN = np.array(["-1", "'=<script>alert(1)</script>"])
DATA_STEPS = {"ExampleGen", "StatisticsGen", "SchemaGen", "Transform"}
TRAIN, EVAL = two_kinds(300), two_kinds(101, seed=1)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("week")
    for name, (labels, values) in ("train.csv", TRAIN), ("eval.csv", EVAL):
        write_csv(folder / name, CLASSES[labels], values)
    with (folder / "train.csv").open("a") as file:
        file.write("," + ",".join("9" * 12) + "\n")
    config = write_config(
        folder,
        data={"path": None, "train": "train.csv", "eval": "eval.csv", "missing": [-1]},
        pack={"shape": [3, 4], "mask": True},
        model={"architecture": "linear", "epochs": 30, "tflite": True},
    )
    return SimpleNamespace(folder=folder, config=config, root=folder / "root")


@pytest.fixture
def week(home, cli):
    if not home.root.exists():
        home.first = cli("run", home.config).ok()
    return home


def test_the_first_run_pushes_and_says_so(week):
    summary, (version,) = read_json(week.root / "summary.json"), served(week.root)
    assert summary["pushed"] and "nothing was checked" in summary["reason"]
    assert (summary["rows"], summary["unlabelled_rows"]) == ({"train": 300, "eval": 101}, 1)
    assert summary["trivial_metrics"]["accuracy"] == 51 / 101
    assert not cached_steps(week.root)
    assert all(
        text in week.first.out for text in ("Pushed", "accuracy", str(version), "report.html")
    )
    assert (version / "model.tflite").exists()
    assert list(week.root.glob("pipeline/Trainer/model_run/*/train/events.out.tfevents*"))


def test_the_layout_matches_numpy(week):
    columns, values = (
        read_json(week.root / "layout.json")["columns"],
        np.float32(TRAIN[1]).astype(float),
    )
    assert_allclose([c["mean"] for c in columns], np.nanmean(values, axis=0), rtol=1e-9)
    assert_allclose([c["std"] for c in columns], np.nanstd(values, axis=0), rtol=1e-9)
    assert [c["missing"] for c in columns] == np.isnan(values).sum(axis=0).tolist()


def test_the_signatures_agree_with_training_and_each_other(week):
    model, values = tf.saved_model.load(str(served(week.root)[0])), np.float32(TRAIN[1])
    spec = densepack.feature_spec(load_config(week.config).spec)
    shards = list(
        map(str, week.root.glob("pipeline/Transform/transformed_examples/*/Split-train/*"))
    )
    seen = tf.io.parse_example(list(tf.data.TFRecordDataset(shards)), spec)
    for key, tensor in model.signatures["transform"](values=np.nan_to_num(values, nan=-1)).items():
        assert_allclose(tensor, seen[key], atol=1e-5)

    by_array = model.signatures["serving_default"](values=values)
    assert by_array["classes"].shape == by_array["probabilities"].shape == (300, 2)
    rows = [{str(i): [v] for i, v in enumerate(row, 1) if not np.isnan(v)} for row in values]
    for label in {}, {"0": [b"wrong"]}:
        records = tf.constant([example(row | label) for row in rows])
        by_example = model.signatures["examples"](examples=records)
        assert_allclose(by_example["probabilities"], by_array["probabilities"], atol=1e-5)
    with pytest.raises(tf.errors.InvalidArgumentError):
        model.signatures["serving_default"](values=tf.zeros([2, 6]))


def test_predict_counts_the_same_accuracy_with_or_without_the_label(week, cli, tmp_path):
    labelled = cli("predict", week.root, week.folder / "eval.csv")
    found = np.array([row["prediction"] for row in labelled.rows])
    accuracy = (found == WRITTEN[EVAL[0]]).mean()
    assert accuracy == read_json(week.root / "summary.json")["metrics"]["accuracy"] > 0.75
    assert not labelled.err
    np.savetxt(tmp_path / "bare.csv", EVAL[1], delimiter=",")
    cli("predict", served(week.root)[0], tmp_path / "bare.csv", "--out", tmp_path / "out.csv").ok()
    assert (tmp_path / "out.csv").read_text() == labelled.out


def test_predict_warns_of_far_input_and_loses_nothing_on_bad_input(week, cli, tmp_path):
    far = write_csv(tmp_path / "far.csv", None, EVAL[1] * 3)
    assert "1..12: far from the training data" in cli("predict", week.root, far).ok().err
    assert cli("predict", week.root, far, "--out", far).status == 2
    (tmp_path / "out.csv").write_text("earlier")
    far.write_text(far.read_text() + "oops" + ",1" * 11)
    result = cli("predict", week.root, far, "--out", tmp_path / "out.csv")
    assert result.status == 2 and "line 103, column 1: 'oops'" in result.err
    assert (tmp_path / "out.csv").read_text() == "earlier"


def test_the_report_keeps_a_label_as_text_in_a_browser(week):
    from selenium import webdriver

    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not browser or not driver:
        pytest.skip("chromium and chromedriver are not on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    flags = [
        "headless",
        "disable-background-networking",
        "disable-component-update",
        "disable-sync",
    ]
    flags += ["host-resolver-rules=MAP * ~NOTFOUND", *["no-sandbox"] * (os.geteuid() == 0)]
    for flag in flags:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as page:
        page.get((week.root / "report.html").as_uri())
        assert page.find_element("tag name", "h1").text.startswith("Pushed")
        assert CLASSES[1] in page.find_element("id", "confusion").text
        assert not page.find_elements("tag name", "script")
        images = page.execute_script(
            "return [...document.images].map(i => [i.src, i.naturalWidth])"
        )
    assert len(images) == 4 and all(url.startswith("data:") and width for url, width in images)


def test_a_second_run_at_once_is_refused(week, cli):
    with roots.locked(load_config(week.config)):
        result = cli("run", week.config)
    assert result.status == 2 and "another run is using" in result.err


@pytest.mark.parametrize("settings", [[], ["--set", "gate.accuracy.min=0.5"]])
def test_the_same_model_again_is_cached_and_not_pushed(week, cli, settings):
    assert "Unchanged" in cli("run", week.config, *settings).ok().out
    assert cached_steps(week.root) >= DATA_STEPS | {"Trainer"}
    assert len(served(week.root)) == 1 and not read_json(week.root / "summary.json")["pushed"]


def test_a_changed_reading_setting_reaches_predict(week, cli, tmp_path):
    cli("run", week.config, "--set", "data.missing=[-1, ERR]").ok()
    (tmp_path / "new.csv").write_text("ERR" + ",50" * 11)
    assert len(cli("predict", week.root, tmp_path / "new.csv").rows) == 1
    shutil.rmtree(served(week.root)[-1])  # rolls back
    cli("run", week.config).ok()


def test_a_worse_model_is_refused_and_only_training_runs_again(week, cli):
    settings = ["model.epochs=1", "model.tflite=false", "gate.log_loss.worse_by=0.01"]
    result = cli("run", week.config, *(f"--set={setting}" for setting in settings))
    assert result.status == 3 and "worse than the served model's; the limit is 0.01" in result.out
    assert cached_steps(week.root) == DATA_STEPS and len(served(week.root)) == 1
    assert "Refused: log_loss is" in (week.root / "report.html").read_text()


def test_cleaning_keeps_the_served_model_and_the_latest_cache(week, cli):
    assert len(list(week.root.glob("pipeline/Trainer/model/*"))) > 1
    cli("clean", week.config).ok()
    assert len(list(week.root.glob("pipeline/Trainer/model/*"))) == 1
    assert len(cli("predict", week.root, week.folder / "eval.csv").rows) == 101


def test_a_changed_custom_model_is_trained_again(week, cli):
    source = (
        "from support.own_code import with_softmax\ndef build(spec): return with_softmax(spec)\n"
    )
    (week.folder / "helper.py").write_text(source)
    (week.folder / "mine.py").write_text("from helper import build\n")
    config = load_config(week.config, overrides=["model.architecture=mine:build"])
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(week.folder)
        before = fingerprints.Fingerprints.of(config)
        (week.folder / "helper.py").write_text(source + "# changed\n")
        after = fingerprints.Fingerprints.of(config)
    from densepack_pipelines import build_pipeline

    one, other = (
        build_pipeline(config, fingerprints=prints).components for prints in (before, after)
    )
    changed = [
        a.id
        for a, b in zip(one, other, strict=True)
        if str(a.exec_properties) != str(b.exec_properties)
    ]
    assert changed == ["Trainer"]


def test_a_new_densepack_runs_every_step_again(week, cli, monkeypatch, tmp_path):
    cli("run", week.config, "--until", "transform").ok()
    assert cached_steps(week.root) == DATA_STEPS
    copy = shutil.copytree(os.path.dirname(densepack.__file__), tmp_path / "densepack")
    (copy / "moments.py").write_text("# a later release")
    monkeypatch.setattr(densepack, "__file__", str(copy / "__init__.py"))
    cli("run", week.config, "--until", "transform").ok()
    assert not cached_steps(week.root)


def test_one_changed_digit_is_seen_though_size_and_time_are_kept(week, cli):
    path = week.folder / "train.csv"
    status, before = path.stat(), read_json(week.root / "layout.json")["columns"][0]["mean"]
    path.write_bytes(path.read_bytes().replace(b"\n-1,4", b"\n-1,7", 1))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    cli("run", week.config, "--until", "transform").ok()
    column = read_json(week.root / "layout.json")["columns"][0]
    assert column["mean"] == pytest.approx(before + 30 / column["observed"])


def test_stuck_columns_stop_the_run_before_training_if_asked(week, cli):
    values = TRAIN[1].copy()
    values[:, 3:7] = 0
    write_csv(week.folder / "train.csv", CLASSES[TRAIN[0]], values)
    result = cli("run", week.config, "--set", "checks.on_drift=stop")
    summary = read_json(week.root / "summary.json")
    assert result.status == 3 and summary["drift"] == ["4..7: stuck at 0"]
    assert (
        "Trainer" not in result.out
        and "4..7: stuck at 0" in (week.root / "report.html").read_text()
    )


def test_the_baseline_is_scored_through_its_own_scaling(week, cli):
    for name, (labels, values) in ("train.csv", TRAIN), ("eval.csv", EVAL):
        write_csv(week.folder / name, CLASSES[labels], values + 2.5)
    own = [row["prediction"] for row in cli("predict", week.root, week.folder / "eval.csv").rows]
    result = cli(
        "run", week.config, "--set", "model.warm_start=served", "--set", "model.tflite=false"
    )
    summary = read_json(week.root / "summary.json")
    assert summary["baseline_metrics"]["accuracy"] == (own == WRITTEN[EVAL[0]]).mean()
    assert summary["baseline_metrics"]["accuracy"] < summary["metrics"]["accuracy"] - 0.1
    assert "values are higher" in result.ok().err and len(served(week.root)) == 2


def test_shuffled_labels_are_refused_and_another_width_is_no_baseline(week, cli):
    write_csv(
        week.folder / "train.csv", np.random.default_rng(0).permutation(CLASSES[TRAIN[0]]), TRAIN[1]
    )
    settings = [
        "data.columns=1..8",
        "pack.shape=8",
        "model.tflite=false",
        "gate.accuracy={min: 0.9, worse_by: 0}",
    ]
    before = served(week.root)
    result = cli("run", week.config, *(f"--set={setting}" for setting in settings))
    accuracy = read_json(week.root / "summary.json")["metrics"]["accuracy"]
    assert (
        result.status == 3 and f"accuracy is {accuracy:.4g}, below the minimum of 0.9" in result.out
    )
    assert "no baseline: it takes 12 columns, and there are now 8" in result.err
    assert served(week.root) == before
