"""What a user does with a root after its first run. Each test starts from that run's state."""

import importlib.metadata
import os
import shutil
from types import SimpleNamespace

import ml_metadata
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow_data_validation import load_stats_binary

import densepack
from densepack.core import fingerprints
from densepack.ingest.tables import TableIngest
from densepack.steps.evaluator import EvaluatorExecutor
from densepack_pipelines import build_pipeline, load_config
from densepack_pipelines.runners import roots
from support import browser
from support.commands import cached_steps, read_json, served
from support.tables import two_kinds, write_config, write_csv
from support.training import example

pytestmark = pytest.mark.pipeline

CLASSES = np.array(["-1", "=<script>alert(1)</script>"])
WRITTEN = np.array(["-1", "'=<script>alert(1)</script>"])
DATA_STEPS = {"ExampleGen", "StatisticsGen", "SchemaGen", "Transform"}
TRAIN, EVAL = two_kinds(300), two_kinds(101, seed=1)


@pytest.fixture
def week(snapshot, cli):
    def first_run(folder):
        for name, (labels, values) in ("train.csv", TRAIN), ("eval.csv", EVAL):
            write_csv(folder / name, CLASSES[labels], values)
        with (folder / "train.csv").open("a") as file:
            file.write("," + ",".join("9" * 12) + "\n")
        config = write_config(
            folder,
            data={"path": None, "train": "train.csv", "eval": "eval.csv", "missing": [-1]},
            pack={"shape": [3, 4], "mask": True},
            model={"architecture": "linear", "epochs": 30},
        )
        first = cli("run", config).ok()
        return SimpleNamespace(folder=folder, config=config, root=folder / "root", first=first)

    return snapshot.restored(first_run)


def test_the_first_run_pushes_and_says_so(week):
    summary, (version,) = read_json(week.root / "summary.json"), served(week.root)
    assert summary["pushed"] and "passed its gate" in summary["reason"]
    assert (summary["rows"], summary["unlabelled_rows"]) == ({"train": 300, "eval": 101}, 1)
    assert summary["trivial_metrics"]["accuracy"] == 51 / 101
    assert not cached_steps(week.root)
    assert all(
        text in week.first.out for text in ("Pushed", "accuracy", str(version), "report.html")
    )
    assert list(week.root.glob("pipeline/Trainer/model_run/*/train/events.out.tfevents*"))


def test_the_layout_matches_numpy(week):
    columns = read_json(week.root / "layout.json")["columns"]
    values = np.float32(TRAIN[1]).astype(float)
    assert_allclose([c["mean"] for c in columns], np.nanmean(values, axis=0), rtol=1e-9)
    assert_allclose([c["std"] for c in columns], np.nanstd(values, axis=0), rtol=1e-9)
    assert [c["missing"] for c in columns] == np.isnan(values).sum(axis=0).tolist()


def test_tfdv_describes_the_label_beside_the_readings(week):
    folder = read_json(week.root / "summary.json")["steps"]["StatisticsGen"]["artifact"]
    (dataset,) = load_stats_binary(f"{folder}/Split-eval/FeatureStats.pb").datasets
    features = {feature.path.step[0]: feature for feature in dataset.features}
    assert dataset.num_examples == 101 and features.keys() == set(map(str, range(13)))
    counts = {top.value: top.frequency for top in features["0"].string_stats.top_values}
    assert counts == {CLASSES[0]: 51, CLASSES[1]: 50}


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
    (tmp_path / "out.csv").write_text(earlier := "prediction,probability\n-1,0.9\n")
    far.write_text(far.read_text() + "oops" + ",1" * 11)
    result = cli("predict", week.root, far, "--out", tmp_path / "out.csv")
    assert result.status == 2 and "line 103, column 1: 'oops'" in result.err
    assert (tmp_path / "out.csv").read_text() == earlier


def test_the_report_keeps_a_label_as_text_in_a_browser(week):
    with browser.opened(week.root / "report.html") as page:
        header = page.find_element("tag name", "header")
        assert header.text.startswith("Pushed") and served(week.root)[0].name in header.text
        assert header.get_attribute("class") == "passed"
        assert CLASSES[1] in page.find_element("tag name", "body").text
        assert not page.find_elements("tag name", "script")
        assert "Gaps by position" in browser.pictures(page)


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


def test_a_worse_model_is_refused_and_only_training_runs_again(week, cli):
    settings = ["model.epochs=1", "gate.log_loss.worse_by=0.01"]
    result = cli("run", week.config, *(f"--set={setting}" for setting in settings))
    assert result.status == 3 and "worse than the served model's; the limit is 0.01" in result.out
    assert cached_steps(week.root) == DATA_STEPS and len(served(week.root)) == 1
    assert (
        f"version {served(week.root)[0].name} is still served" in result.out
        and "Model:" not in result.out
    )
    assert "Refused: log_loss is" in (week.root / "report.html").read_text()


def test_cleaning_deletes_old_artifacts_and_nothing_else(week, cli):
    cli("run", week.config, "--set=model.seed=1").ok()
    own = [week.root / "pipeline" / name for name in ("notes.txt", "Trainer/model/99/mine.txt")]
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    cli("clean", week.config).ok()
    assert len(list(week.root.glob("pipeline/Trainer/model/*/Format-Serving"))) == 1
    assert all(path.exists() for path in own)
    assert all((version / "assets.extra/report.html").exists() for version in served(week.root))
    cli("run", week.config).ok()
    assert cached_steps(week.root) == DATA_STEPS


def test_a_changed_custom_model_is_trained_again(week, cli):
    source = "from support.own_code import keras\nWIDTH = {}\n"
    (week.folder / "helper.py").write_text(source.format(3))
    (week.folder / "mine.py").write_text(
        "import helper\nfrom helper import keras\n"
        "def build(spec):\n"
        "    given = {key: keras.Input(feature.shape) for key, feature in spec.items()}\n"
        "    hidden = keras.layers.Dense(helper.WIDTH)(keras.layers.Flatten()(given['dense_x']))\n"
        "    return keras.Model(given, keras.layers.Dense(2)(hidden))\n"
    )
    own = week.folder / "own.yaml"
    own.write_text(week.config.read_text().replace('"linear"', '"mine:build"'))
    for width in 3, 5:
        (week.folder / "helper.py").write_text(source.format(width))
        assert "Pushed" in cli("run", own, "--set=gate=none").ok().out
        with np.load(served(week.root)[-1] / "assets.extra/weights.npz") as weights:
            assert weights["arr_0"].shape == (12, width)
        assert cached_steps(week.root) == DATA_STEPS


@pytest.mark.parametrize(
    "library",
    [
        "numpy",
        "scipy",
        "apache-beam",
        "tensorflow-data-validation",
        "tensorflow-model-analysis",
        "tfx-bsl",
    ],
)
def test_a_new_library_changes_the_key_of_the_first_step(week, monkeypatch, library):
    def key():
        fingerprints.product.cache_clear()
        (step,) = (s for s in build_pipeline(week.config).components if s.id == "ExampleGen")
        return step.exec_properties

    version = importlib.metadata.version
    with monkeypatch.context() as patch:
        patch.setattr(importlib.metadata, "version", lambda n: "99" if n == library else version(n))
        later = key()
    assert key() == key() != later


def test_a_cached_artifact_that_was_cut_short_is_made_again(week, cli):
    (shard,) = week.root.glob("pipeline/Transform/transformed_examples/*/Split-train/*")
    shard.write_bytes(b"")
    assert (
        "Transform's cached output is damaged"
        in cli("run", week.config, "--set=model.seed=1").ok().out
    )
    assert cached_steps(week.root) == DATA_STEPS - {"Transform"}
    assert read_json(week.root / "summary.json")["metrics"]["accuracy"] > 0.75


def test_a_damaged_served_model_is_refused_by_predict_and_pushed_again(week, cli):
    (weights,) = week.root.glob("serving/*/variables/*.data-*")
    weights.write_bytes(weights.read_bytes()[::-1])
    assert "is damaged" in cli("predict", week.root, week.folder / "eval.csv").err
    assert "Pushed" in cli("run", week.config).ok().out
    assert len(cli("predict", week.root, week.folder / "eval.csv").rows) == 101


def test_a_version_that_another_run_pushed_meanwhile_is_not_pushed_over(week, cli, monkeypatch):
    (first,), evaluate = served(week.root), EvaluatorExecutor.run
    other = first.with_name(str(int(first.name) + 1))

    def racing(*arguments):
        shutil.copytree(first, other)
        evaluate(*arguments)

    monkeypatch.setattr(EvaluatorExecutor, "run", racing)
    result = cli("run", week.config, "--set=model.seed=1")
    assert result.status == 3 and f"version {other.name} became the served one" in result.out
    assert served(week.root) == [first, other]


def test_data_that_is_replaced_during_the_ingest_and_put_back_fails_the_run(week, cli, monkeypatch):
    path, read = write_csv(week.folder / "eval.csv", CLASSES[EVAL[0]], EVAL[1] + 1), TableIngest.run

    def racing(*arguments):
        content = path.read_bytes()
        write_csv(path, CLASSES[EVAL[0]][:9], EVAL[1][:9])
        profile = read(*arguments)
        path.write_bytes(content)
        return profile

    with monkeypatch.context() as patch:
        patch.setattr(TableIngest, "run", racing)
        result = cli("run", week.config)
    assert result.status == 2 and "the data changed during the run" in result.err
    cli("run", week.config, "--until=transform").ok()
    assert read_json(week.root / "summary.json")["rows"]["eval"] == 101


def test_a_damaged_database_or_an_unusable_root_gives_the_remedy(week, cli):
    (week.root / "metadata.sqlite").write_bytes(b"not a database" * 100)
    for command in ["run", "--set=model.seed=1"], ["clean"]:
        result = cli(*command, week.config)
        assert result.status == 2 and "delete it and run again" in result.err
    result = cli("run", week.config, f"--set=root={week.config}/below")
    assert result.status == 2 and "make it writable, or set another root" in result.err


def test_no_push_judges_the_model_and_leaves_the_served_one(week, cli):
    assert "Withheld" in cli("run", week.config, "--no-push", "--set=model.seed=1").ok().out
    assert read_json(week.root / "summary.json")["baseline_metrics"] and len(served(week.root)) == 1


def test_predict_counts_rows_of_nothing_but_gaps(week, cli, saved):
    result = cli(
        "predict", week.root, saved((",".join(["NaN"] * 12) + "\n") * 2 + "1" + ",50" * 11)
    )
    assert len(result.rows) == 3 and "2 rows are all gaps" in result.err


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
    source = {"sqlite": {"filename_uri": str(week.root / "metadata.sqlite")}}
    store = ml_metadata.MetadataStore(ml_metadata.proto.ConnectionConfig(**source))
    latest = store.get_artifacts_by_type("ExampleAnomalies")[-1]
    assert latest.custom_properties["findings"].string_value == "4..7: stuck at 0"


def test_seven_days_of_zeros_stop_the_run_and_are_named_as_rows(week, cli):
    values = TRAIN[1].copy()
    values[10:17] = 0
    write_csv(week.folder / "train.csv", CLASSES[TRAIN[0]], values)
    assert cli("run", week.config, "--set", "checks.on_drift=stop").status == 3
    finding = read_json(week.root / "summary.json")["drift"][0]
    assert finding.startswith("7 rows hold one value throughout: train.csv, line 12;")


def test_the_baseline_is_scored_through_its_own_scaling(week, cli):
    for name, (labels, values) in ("train.csv", TRAIN), ("eval.csv", EVAL):
        write_csv(week.folder / name, CLASSES[labels], values + 2.5)
    own = [row["prediction"] for row in cli("predict", week.root, week.folder / "eval.csv").rows]
    result = cli("run", week.config, "--set", "model.warm_start=served")
    summary = read_json(week.root / "summary.json")
    assert summary["baseline_metrics"]["accuracy"] == (own == WRITTEN[EVAL[0]]).mean()
    assert summary["baseline_metrics"]["accuracy"] < summary["metrics"]["accuracy"] - 0.1
    assert "values are higher" in result.ok().err and len(served(week.root)) == 2


def test_shuffled_labels_are_refused_and_another_width_is_compared(week, cli):
    write_csv(
        week.folder / "train.csv", np.random.default_rng(0).permutation(CLASSES[TRAIN[0]]), TRAIN[1]
    )
    settings = [
        "data.columns=1..8",
        "pack.shape=8",
        "gate.accuracy={min: 0.9, worse_by: 0}",
    ]
    before = served(week.root)
    result = cli("run", week.config, *(f"--set={setting}" for setting in settings))
    accuracy = read_json(week.root / "summary.json")["metrics"]["accuracy"]
    assert (
        result.status == 3 and f"accuracy is {accuracy:.4g}, below the minimum of 0.9" in result.out
    )
    assert "worse than the served model's; the limit is 0" in result.out
    assert served(week.root) == before
