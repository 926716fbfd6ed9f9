"""The real clients, against mocks on loopback."""

import functools
from contextlib import contextmanager

import google.auth
import grpc
import pytest
from google.auth.credentials import AnonymousCredentials
from google.cloud import aiplatform, storage
from google.cloud.aiplatform.utils import resource_manager_utils

from densepack import InputError
from densepack.core.storage.bucket import Bucket
from densepack_pipelines.runners.kubeflow import submission
from support.mock_server import serving
from support.tables import REPOSITORY

BASE, VERTEX, KFP = (REPOSITORY / "configs" / f"{name}.yaml" for name in ("base", "vertex", "kfp"))
PARAMETERS = {"root": "gs://my-bucket/traffic", "data_path": "gs://my-bucket/data/days.csv"}
PARENT = "projects/my-project/locations/us-central1"


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setattr(submission, "POLL_SECONDS", 0)
    monkeypatch.setattr(grpc, "secure_channel", lambda *_, **__: pytest.fail("gRPC was tried"))
    # The client offers no way to point this look-up at another address.
    monkeypatch.setattr(resource_manager_utils, "get_project_number", lambda *_, **__: "1")


def sent(requests, line):
    (body,) = [body for found, body in requests if found == line]
    return body


def changes(requests):
    return [line for line, _ in requests if not line.startswith("GET") and "experim" not in line]


@pytest.fixture
def vertex(monkeypatch):
    @contextmanager
    def mocked(replies):
        bucket = {
            "GET /storage/v1/b/my-bucket": [(200, {"name": "my-bucket", "projectNumber": "1"})]
        }
        with serving(replies | bucket) as (address, requests):
            monkeypatch.setenv("STORAGE_EMULATOR_HOST", address)
            aiplatform.init(
                project="my-project",
                location="us-central1",
                credentials=AnonymousCredentials(),
                api_endpoint=address,
                api_transport="rest",
            )
            yield requests

    return mocked


def job(state, failed=()):
    tasks = [{"taskName": name, "state": "FAILED"} for name in failed]
    details = {"state": f"PIPELINE_STATE_{state}", "jobDetail": {"taskDetails": tasks}}
    return 200, {"name": f"{PARENT}/pipelineJobs/traffic-1"} | details


ENDINGS = [("SUCCEEDED", [], 0), ("FAILED", ["Verdict"], 3), ("FAILED", ["Trainer"], 1)]


@pytest.mark.parametrize(("state", "failed", "status"), ENDINGS)
def test_a_vertex_run_is_awaited(cli, vertex, state, failed, status):
    replies = {
        "POST .*/pipelineJobs": [job("PENDING")],
        "GET .*/traffic-1": [job("RUNNING"), (500, {}), job(state, failed)],
    }
    with vertex(replies) as requests:
        result = cli(
            "kubeflow", "submit", BASE, VERTEX, "--wait", "--service-account", "a@b.example"
        )
    assert result.status == status, result.err
    assert "/us-central1/pipelines/runs/traffic-1?project=my-project" in result.out
    body = sent(requests, f"POST /v1/{PARENT}/pipelineJobs")
    assert body["serviceAccount"] == "a@b.example"
    assert body["runtimeConfig"]["parameterValues"] == PARAMETERS
    assert body["runtimeConfig"]["gcsOutputDirectory"] == "gs://my-bucket/traffic/pipeline"


def test_a_vertex_schedule_has_a_zone_and_replaces_the_earlier_one(cli, vertex):
    names = {5: "traffic", 6: "traffic-predict"}
    earlier = [
        {"name": f"{PARENT}/schedules/{n}", "displayName": name} for n, name in names.items()
    ]
    done = {"name": f"{PARENT}/operations/1", "done": True}
    done["response"] = {"@type": "type.googleapis.com/google.protobuf.Empty"}
    replies = {
        "GET .*/schedules$": [(200, {"schedules": earlier})],
        "DELETE": [(200, done)],
        "/schedules": [(200, {"name": f"{PARENT}/schedules/7"})],
    }
    cron = "TZ=Europe/Berlin 0 3 * * *"
    with vertex(replies) as requests:
        result = cli("kubeflow", "submit", BASE, VERTEX, "--cron", cron).ok()
    assert (
        "/schedules/7" in result.out and "replaces the schedule of the same name: 5" in result.out
    )
    assert changes(requests) == [f"POST /v1/{PARENT}/schedules", f"DELETE /v1/{PARENT}/schedules/5"]
    body = sent(requests, f"POST /v1/{PARENT}/schedules")
    scheduled = body["createPipelineJobRequest"]["pipelineJob"]
    assert body["cron"] == cron and scheduled["serviceAccount"].startswith("densepack@")
    tasks = scheduled["pipelineSpec"]["root"]["dag"]["tasks"].values()
    assert not any(task.get("cachingOptions", {}).get("enableCache") for task in tasks)


def test_the_second_pipeline_has_a_schedule_of_its_own(cli, vertex):
    given = "--predict", "gs://my-bucket/new", "--out", "gs://my-bucket/next.csv"
    made = (200, {"name": f"{PARENT}/schedules/8"})
    with vertex({"GET .*/schedules$": [(200, {})], "/schedules": [made]}) as requests:
        cli("kubeflow", "submit", BASE, VERTEX, *given, "--cron", "0 6 * * *").ok()
    body = sent(requests, f"POST /v1/{PARENT}/schedules")
    scheduled = body["createPipelineJobRequest"]["pipelineJob"]
    assert body["displayName"] == "traffic-predict"
    assert scheduled["runtimeConfig"]["parameterValues"]["out"] == given[3]
    assert set(scheduled["pipelineSpec"]["root"]["dag"]["tasks"]) == {
        "Predict",
        "Monitor",
        "Verdict",
    }


def test_a_refusal_by_vertex_is_passed_on(cli, vertex):
    with vertex({"pipelineJobs": [(403, {"error": {"code": 403, "message": "no permission"}})]}):
        result = cli("kubeflow", "submit", BASE, VERTEX)
    assert result.status == 1 and "no permission" in result.err and "Traceback" not in result.err


def kfp_submit(cli, replies, *arguments):
    always = {
        "healthz": [(200, {"multi_user": False})],
        "GET .*/experiments": [(200, {})],
        "POST .*/experiments": [(200, {"experiment_id": "e1"})],
    }
    with serving(replies | always) as (address, requests):
        result = cli(
            "kubeflow", "submit", BASE, KFP, "--set", f"kubeflow.host={address}", *arguments
        )
    return result, requests


@pytest.mark.parametrize(("state", "failed", "status"), ENDINGS)
def test_a_kfp_run_is_awaited(cli, state, failed, status):
    details = {"task_details": [{"display_name": name, "state": "FAILED"} for name in failed]}
    replies = {
        "POST .*/runs": [(200, {"run_id": "r1"})],
        "GET .*/runs/r1": [
            (200, {"state": "RUNNING"}),
            *[(None, None)] * 5,
            (200, {"state": state, "run_details": details}),
        ],
    }
    result, requests = kfp_submit(cli, replies, "--wait", "--service-account", "runner")
    assert result.status == status, result.err
    assert "/#/runs/details/r1" in result.out
    body = sent(requests, "POST /apis/v2beta1/runs")
    assert (body["service_account"], body["runtime_config"]["parameters"]) == ("runner", PARAMETERS)


def test_a_kfp_schedule_gets_its_seconds(cli):
    replies = {"recurringruns": [(200, {"recurring_run_id": "s1"})]}
    result, requests = kfp_submit(cli, replies, "--cron", "0 3 * * *")
    assert "recurringrun/details/s1" in result.ok().out
    body = sent(requests, "POST /apis/v2beta1/recurringruns")
    assert (body["trigger"]["cron_schedule"]["cron"], body["no_catchup"]) == ("0 0 3 * * *", True)


@pytest.mark.parametrize(("status", "deleted"), [(200, ["old", "older"]), (400, [])])
def test_a_kfp_schedule_replaces_the_earlier_ones_once_it_is_accepted(cli, status, deleted):
    def page(token, **names):
        listed = [{"recurring_run_id": key, "display_name": name} for key, name in names.items()]
        return 200, {"recurringRuns": listed, "next_page_token": token}

    replies = {
        "GET .*/recurringruns": [page("2", old="traffic", other="x"), page("", older="traffic")],
        "POST .*/recurringruns": [(status, {"recurring_run_id": "new"})],
        "DELETE": [(200, {})],
    }
    result, requests = kfp_submit(cli, replies, "--cron", "0 3 * * *")
    assert [line.rpartition("/")[2] for line in changes(requests)] == ["recurringruns", *deleted]
    assert ("same name: old, older" in result.out) == bool(deleted)


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--cron=CRON_TZ=Asia/Tokyo 0 3 * * *", "take no time zone"),
        ("--cron=0 3 * *", "five fields"),
        (
            "--set=beam.args=[--s3_secret_access_key=made-up]",
            "beam.args has --s3_secret_access_key",
        ),
        ("--retrain", "goes with --predict"),
    ],
)
def test_what_cannot_be_submitted_is_not_sent(cli, flag, message):
    result, requests = kfp_submit(cli, {}, flag)
    assert result.status == 2 and message in result.err and "made-up" not in result.err
    assert not requests


def test_a_bucket_that_bills_its_readers_is_named(monkeypatch):
    text = "Bucket is a requester pays bucket but no user project provided."
    with serving({"": [(400, {"error": {"code": 400, "message": text}})]}) as (address, _):
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", address)
        with pytest.raises(InputError, match="bills its readers"):
            Bucket().match("gs://paid/days.csv")


def test_a_refusal_by_kfp_is_passed_on(cli):
    result, _ = kfp_submit(cli, {"POST .*/runs": [(400, {"message": "no such account"})]})
    assert result.status == 1 and "no such account" in result.err


def test_only_folder_markers_are_deleted_and_that_needs_no_project(monkeypatch):
    for name in "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(google.auth, "default", lambda *_, **__: (AnonymousCredentials(), None))
    items = [{"name": name, "size": "0"} for name in ("run/model/", "run/model/BLESSED")]
    replies = {"GET .*/o$": [(200, {"items": items})], "DELETE": [(503, {}), (404, {})]}
    with serving(replies) as (address, requests):
        here = functools.partial(storage.Client, client_options={"api_endpoint": address})
        monkeypatch.setattr(storage, "Client", here)
        with pytest.raises(OSError, match="Project was not passed"):
            storage.Client()
        Bucket().delete_folder_markers("gs://bucket/run/model")
    deleted = [line for line, _ in requests if line.startswith("DELETE")]
    assert deleted == ["DELETE /storage/v1/b/bucket/o/run%2Fmodel%2F"] * 2


@pytest.mark.parametrize("of_the_pod", [False, True])
def test_multi_user_kfp_gets_a_token(cli, saved, monkeypatch, of_the_pod):
    token, options = saved("made-up", "token"), []
    if of_the_pod:
        monkeypatch.setenv("KF_PIPELINES_SA_TOKEN_PATH", str(token))
    else:
        options = [f"--set=kubeflow.token_file={token}"]
    result, requests = kfp_submit(cli, {"POST .*/runs": [(200, {"run_id": "r1"})]}, *options)
    assert result.status == 0 and requests.tokens == {"Bearer made-up"}
