"""Data and root in Cloud Storage, against fake-gcs-server."""

import itertools
import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from densepack.artifacts import versions
from densepack.core import files
from densepack.core.errors import InputError, Refused
from densepack.reading import source
from support import daily_files
from support import kubeflow_harness as harness
from support.tables import two_kinds, waves, write_config, write_csv

# The real command, which sends itself SIGKILL when it has copied a few of a version's files.
KILLED_IN_THE_PUSH = """
import os, signal
from densepack.core import files
from densepack_pipelines.cli import app
copy, copied = files.copy, []
def fatal(source, target):
    copy(source, target)
    copied.extend([target] * ("/serving/" in target))
    if len(copied) == 5:
        os.kill(os.getpid(), signal.SIGKILL)
files.copy = fatal
app()
"""
# The same, when it has stored two spans of three.
KILLED_IN_THE_STORE = """
import os, signal
from densepack.artifacts.store import Store
from densepack_pipelines.cli import app
put, spans = Store.put, []
def fatal(store, key, suffix, content):
    spans.extend([key] * (suffix == ".parquet"))
    if len(spans) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return put(store, key, suffix, content)
Store.put = fatal
app()
"""


def counted(title, requests):
    down, up = sum(r.down for r in requests) / 1e6, sum(r.up for r in requests) / 1e6
    print(f"\n{title}: {len(requests)} requests, {down:.2f} MB down and {up:.2f} MB up")


def downloads(requests, name):
    return [r for r in requests if r.method == "GET" and name in r.url and "alt=media" in r.url]


def test_every_command_works_on_a_bucket_and_a_killed_push_does_no_harm(
    bucket, cli, tmp_path, capfd
):
    root, data = "gs://bucket/root", "gs://bucket/days"
    for number in range(3):
        files.copy(
            str(write_csv(tmp_path / "a.csv", *two_kinds(100, seed=number))), f"{data}/{number}.csv"
        )
    config = write_config(tmp_path, root=root, metadata="store", data={"path": data})
    bucket.traffic()
    cli("run", config).ok()
    first_run = bucket.traffic()
    assert (
        len(downloads(first_run, "days%2F1.csv")) == 2
    )  # One is for its form, and one for its rows.
    assert len(first_run) < 850
    before = cli("predict", root, data).rows
    prediction = bucket.traffic()
    assert len(before) == 300
    # TensorFlow's own client knows few kinds of credentials. It downloads from these addresses.
    by_tensorflow = [
        [r for r in made if r.url.startswith("/bucket/")] for made in (first_run, prediction)
    ]
    assert by_tensorflow[0] and not by_tensorflow[1]

    command = [sys.executable, "-c", KILLED_IN_THE_PUSH, "run", config, "--set=model.hidden=8"]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert len({name.partition("/")[0] for name in files.tree(f"{root}/serving")}) == 2
    assert cli("predict", root, data).rows == before

    assert "Pushed" in cli("run", config, "--set=model.hidden=8").ok().out
    assert cli("predict", root, data).rows != before
    cli("rollback", root).ok()
    listed = json.loads(cli("versions", root, "--json").ok().out)
    assert [(entry["rolled_back"], entry["damaged"]) for entry in listed] == [
        (False, False),
        (True, False),
        (False, False),
    ]
    cli("clean", config).ok()
    kept = files.under(root, "pipeline/Trainer/model/*/Format-Serving/saved_model.pb")
    assert len(kept) == 2  # Those of the latest run, and of the version that is served again.
    cli("predict", root, data, "--out", "gs://bucket/out.csv").ok()
    assert files.read("gs://bucket/out.csv").decode() == cli("predict", listed[0]["path"], data).out
    with capfd.disabled():
        counted("A first run", first_run)
        counted("predict", prediction)


def test_the_store_of_a_killed_run_is_reused_after_the_files_have_changed(bucket, cli, tmp_path):
    root, data = "gs://bucket/stored", "gs://bucket/weeks"
    daily_files.write(data)
    sections = {"data": daily_files.DATA | {"path": data}}
    config = write_config(tmp_path, root=root, metadata="store", **sections)
    command = [sys.executable, "-c", KILLED_IN_THE_STORE, "run", config]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    left = daily_files.spans(root)
    daily_files.edit(data)
    bucket.traffic()
    cli("run", config, "--until=transform").ok()
    requests = bucket.traffic()
    # The second file is only opened. The last is also read for its contents, and for its spans.
    assert len(downloads(requests, "weeks%2F1.parquet")) < len(downloads(requests, "weeks%2F9."))
    assert len(left) == 2 and left.items() < daily_files.spans(root).items()
    cli("run", write_config(tmp_path, **sections), "--until=transform").ok()
    assert daily_files.examples(root) == daily_files.examples(tmp_path / "root")


def test_a_large_file_is_downloaded_about_once_and_a_glob_keeps_to_its_folder(
    bucket, cli, tmp_path
):
    path = write_csv(tmp_path / "days.csv", *two_kinds(25_000, 288))
    files.copy(str(path), "gs://bucket/large/days.csv")
    files.write("gs://bucket/large/below/days.csv", "not data")
    bucket.traffic()
    data = {"path": "gs://bucket/large/*.csv", "columns": "1..288"}
    assert "25,000" in cli("check", write_config(tmp_path, data=data)).ok().out
    assert 1 <= sum(request.down for request in bucket.traffic()) / path.stat().st_size < 1.2


@pytest.mark.slow
def test_the_compiled_tasks_forecast_from_a_bucket(bucket, cli, tmp_path):
    files.write(data := "gs://bucket/waves.csv", waves(300).to_csv())
    series = {"series": {"time": "time", "each": "all"}, "window": {"history": 24, "horizon": 3}}
    series |= {"path": data, "label": None, "columns": None}
    config = write_config(tmp_path, root="gs://bucket/cloud", data=series)
    cli(
        "kubeflow", "compile", config, "--target=kfp", "--image=i", "--out", tmp_path / "p.yaml"
    ).ok()
    parameters = {"root": "gs://bucket/cloud", "data_path": data}
    harness.run(
        tmp_path / "p.yaml", tmp_path, "kfp", parameters, artifacts="gs://bucket/cloud/pipeline"
    )
    assert len(cli("predict", "gs://bucket/cloud", data).rows) == 6
    assert not [name for name in files.tree("gs://bucket/cloud") if "scratch" in name]

    given = {"root": "gs://bucket/cloud", "data": data, "out": "gs://bucket/next.csv"}
    flags = ["--predict", data, "--out", given["out"], "--out", tmp_path / "second.yaml"]
    cli("kubeflow", "compile", config, "--target=kfp", "--image=i", *flags).ok()
    for hours in 300, 303:
        files.write(data, waves(hours).to_csv())
        place = f"gs://bucket/cloud/pipeline/{hours}"
        harness.run(tmp_path / "second.yaml", tmp_path / str(hours), "kfp", given, artifacts=place)
    assert files.read(given["out"]).decode() == cli("predict", given["root"], data).out
    found = json.loads(files.read("gs://bucket/cloud/monitor.json"))
    assert (found["scored"], found["rows"], found["degraded"]) == ("logged forecasts", 2, False)


def test_a_look_for_files_costs_the_same_however_full_the_bucket_is(bucket):
    for name in "look/a.csv", "look/day=1/b.csv", "look/day=2/c.csv", "look/other/0", "look/":
        files.write(f"gs://bucket/{name}", "")

    def cost():
        bucket.traffic()
        found = [
            source.find(f"gs://bucket/{path}") for path in ("look/", "look/*.csv", "lo*/a.csv")
        ]
        assert list(map(len, found)) == [3, 1, 1]
        return sum(request.down for request in bucket.traffic())

    before = cost()
    for number in range(100):
        files.write(f"gs://bucket/look/other/{number}", "")
    assert cost() == before


def test_an_object_that_is_replaced_during_a_read_is_named_as_that(bucket):
    files.write(path := "gs://bucket/replaced", bytes(3 << 20))
    with files.reader(path) as file, pytest.raises(InputError, match="was replaced while"):
        file.read(10)
        files.write(path, bytes(4 << 20))
        file.read()


def test_a_look_for_a_new_version_costs_the_same_however_many_there_are(bucket):
    for number, name in itertools.product(range(100, 130), ["saved_model.pb", "a/1", "a/2"]):
        files.write(f"gs://bucket/year/serving/{number}/{name}", "")
    files.write("gs://bucket/year/serving/130/a/1", "")
    bucket.traffic()
    assert versions.newest_folders("gs://bucket/year", "129") == [("129", True), ("130", False)]
    requests = bucket.traffic()
    assert len(requests) <= 3 and sum(request.down for request in requests) < 3000


def test_a_push_that_was_killed_in_its_turn_holds_up_no_other_for_long(bucket, monkeypatch):
    monkeypatch.setattr(versions, "TURN_SECONDS", 0.3)
    files.write("gs://bucket/export/saved_model.pb", "")
    files.write("gs://bucket/turn/.claims/after-none", "1")
    with versions.publishing("gs://bucket/turn", "gs://bucket/export", None) as (_, made):
        pass
    assert versions.served("gs://bucket/turn") == made


def test_of_simultaneous_pushes_only_one_is_served(bucket, monkeypatch):
    monkeypatch.setattr(versions, "TURN_SECONDS", 3)

    def push(root, name, start):
        start.wait()
        with suppress(Refused), versions.publishing(root, f"gs://bucket/{name}", None) as (_, made):
            pass
        return made if files.exists(f"{made.folder}/saved_model.pb") else None

    export = "saved_model.pb", "variables/data"
    for name, file in itertools.product("ab", export):
        files.write(f"gs://bucket/{name}/{file}", name)
    for pair in range(20):
        with ThreadPoolExecutor(2) as pool:
            both = [f"gs://bucket/pairs/{pair}"] * 2, "ab", [threading.Barrier(2)] * 2
            pushed = {
                name: made for name, made in zip("ab", pool.map(push, *both), strict=True) if made
            }
        assert len(pushed) == 1 and set(pushed.values()) == set(versions.listed(both[0][0]))
        for name, made in pushed.items():
            found = {file: files.read(f"{made.folder}/{file}") for file in files.tree(made.folder)}
            assert found == dict.fromkeys(export, name.encode()) | {f"{made.number}.version": b""}


def test_a_step_that_fails_before_it_has_written_anything_tells_why(bucket, cli, tmp_path):
    lines = waves(300).to_csv().splitlines()
    lines[-5] = lines[-5].rpartition(",")[0] + ",broken"
    files.write(data := "gs://bucket/bad_cell.csv", "\n".join([*lines, ""]))
    series = {"series": {"time": "time", "each": "all"}, "window": {"history": 24, "horizon": 3}}
    series |= {"path": data, "label": None, "columns": None}
    config = write_config(tmp_path, root="gs://bucket/bad", metadata="bad", data=series)
    result = cli("run", config)
    assert result.status == 2 and "'broken' is not a number" in result.err


def test_one_request_in_twenty_may_fail(bucket, cli, tmp_path):
    series = {"series": {"time": "time", "each": "all"}, "window": {"history": 24, "horizon": 3}}
    series |= {"path": (data := "gs://bucket/faulty.csv"), "label": None, "columns": None}

    def results(root):
        sections = {"data": series, "model": {"architecture": "linear"}}
        config, found = write_config(tmp_path, root=root, metadata=root[-5:], **sections), []
        for hours in 300, 320:
            files.write(data, waves(hours).to_csv())
            cli("run", config).ok()
            found.append(json.loads(files.read(f"{root}/summary.json"))["metrics"])
        cli("rollback", root).ok()
        found.append(cli("predict", root, data, "--log", "--from", "2024-01-13").rows)
        monitored = json.loads(cli("monitor", root, data, "--json").ok().out)
        listed = json.loads(cli("versions", root, "--json").ok().out)
        return found, monitored["by_day"], [(v["damaged"], v["rolled_back"]) for v in listed]

    clean = results("gs://bucket/clean")
    bucket.fail(0.05)
    try:
        assert results("gs://bucket/shaky") == clean
    finally:
        bucket.fail(0)
    assert bucket.log.read_text().count("FAULT") > 30
