"""Starts a run or a schedule, with each platform's own client."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import kfp
import kfp_server_api
from google.api_core.exceptions import GoogleAPIError
from google.auth.exceptions import GoogleAuthError
from google.cloud import aiplatform
from kfp.client import ServiceAccountTokenVolumeCredentials
from urllib3.exceptions import HTTPError

from densepack.core import files
from densepack.core.errors import InputError, Refused
from densepack_pipelines.config import Config, Predicting
from densepack_pipelines.runners.kubeflow import compiler

POLL_SECONDS = 15
_MOST_FAILED_POLLS = 40
_GATES = {"Verdict", "DataGate", "Retrain"}
_CONSOLE = "https://console.cloud.google.com/vertex-ai/locations"


class PlatformError(Exception):
    """The platform refused a request, or a run failed."""


@dataclass
class Started:
    """A run or a schedule that the platform has accepted."""

    url: str
    # Returns None while the run goes on; then whether it succeeded, and the steps that failed.
    poll: Callable[[], tuple[bool, list[str]] | None] = lambda: (True, [])
    replaced: Sequence[str] = ()  # The ids of the schedules that were deleted for it.

    def wait(self, refusal: str) -> None:
        """Returns when the run has succeeded. `refusal` says what it means if a gate ends it."""
        while (ending := self._patiently()) is None:
            time.sleep(POLL_SECONDS)
        succeeded, failed = ending
        if _GATES.intersection(failed):
            raise Refused(refusal)
        if not succeeded:
            raise PlatformError(f"the run did not succeed (failed steps: {failed}); see {self.url}")

    def _patiently(self) -> tuple[bool, list[str]] | None:
        """The run outlives a dropped connection, so only a long silence ends the wait."""
        for _ in range(_MOST_FAILED_POLLS):
            try:
                return self.poll()
            except (OSError, HTTPError, GoogleAPIError, kfp_server_api.ApiException) as error:
                cause = " ".join(str(error).split())[:300]
            time.sleep(POLL_SECONDS)
        raise PlatformError(
            f"the run may still be going on, but its state cannot be read ({cause}); see {self.url}"
        )


class _Spec(NamedTuple):
    name: str
    path: str
    parameters: dict[str, str]


def submit(
    config: Config,
    cron: str | None = None,
    predicting: Predicting | None = None,
    force: bool = False,
) -> Started:
    """Compiles the pipeline and sends it. Neither platform keeps the names of schedules unique.

    An earlier schedule is deleted only once the new one has been accepted.
    """
    with tempfile.TemporaryDirectory() as folder:
        compiler.write_spec(config, path := Path(folder) / "pipeline.yaml", predicting, force)
        name = config.predict_name if predicting else config.name
        spec = _Spec(name, str(path), compiler.parameters(config, predicting))
        try:
            return (_vertex if config.kubeflow.target == "vertex" else _kfp)(config, spec, cron)
        except GoogleAuthError as error:
            remedy = "run `gcloud auth application-default login`"
            raise InputError(f"no Google credentials ({error}); {remedy}") from error
        except GoogleAPIError as error:
            raise PlatformError(f"Vertex AI refused the request: {error}") from error
        except kfp_server_api.ApiException as error:
            body = " ".join(str(error.body).split())
            raise PlatformError(f"KFP refused the request: {error.status} {body}") from error


def _vertex(config: Config, spec: _Spec, cron: str | None) -> Started:
    cloud = config.kubeflow
    aiplatform.init(project=cloud.project, location=cloud.region)
    job = aiplatform.PipelineJob(
        display_name=spec.name,
        template_path=spec.path,
        pipeline_root=config.pipeline_root,
        parameter_values=spec.parameters,
        enable_caching=False,
    )
    if cron:
        earlier = aiplatform.PipelineJobSchedule.list(filter=f'display_name="{spec.name}"')
        earlier = [other for other in earlier if other.display_name == spec.name]
        schedule = job.create_schedule(cron, spec.name, service_account=cloud.service_account)
        for other in earlier:
            other.delete()
        return Started(
            f"{_CONSOLE}/{cloud.region}/pipelines/schedules/{schedule.name}?project={cloud.project}",
            replaced=[other.name for other in earlier],
        )
    job.submit(service_account=cloud.service_account)

    def poll() -> tuple[bool, list[str]] | None:
        state = job.state.name.removeprefix("PIPELINE_STATE_")
        if state not in ("SUCCEEDED", "FAILED", "CANCELLED"):
            return None
        return state == "SUCCEEDED", [
            t.task_name for t in job.task_details if t.state.name == "FAILED"
        ]

    return Started(
        f"{_CONSOLE}/{cloud.region}/pipelines/runs/{job.name}?project={cloud.project}", poll
    )


def _kfp(config: Config, spec: _Spec, cron: str | None) -> Started:
    cloud = config.kubeflow
    host = str(cloud.host).rstrip("/")
    # Given a host, the client would not look for the pod's own token by itself.
    token = cloud.token_file or os.environ.get("KF_PIPELINES_SA_TOKEN_PATH")
    if token and not files.exists(token):
        raise InputError(f"there is no token at {token}; set kubeflow.token_file")
    client = kfp.Client(
        host=host,
        namespace=cloud.namespace or "kubeflow",
        credentials=ServiceAccountTokenVolumeCredentials(token) if token else None,
        ssl_ca_cert=cloud.ca_file,
    )
    shared = {
        "experiment_id": client.create_experiment(
            spec.name, namespace=cloud.namespace
        ).experiment_id,
        "job_name": spec.name,
        "pipeline_package_path": spec.path,
        "params": spec.parameters,
        "pipeline_root": config.pipeline_root,
        "enable_caching": False,
        "service_account": cloud.service_account,
    }
    if cron:  # KFP's cron starts with the seconds
        earlier = list(_kfp_schedules(client, shared["experiment_id"], spec.name))
        schedule = client.create_recurring_run(
            **shared, cron_expression=f"0 {cron}", no_catchup=True
        )
        for other in earlier:
            client.delete_recurring_run(other)
        url = f"{host}/#/recurringrun/details/{schedule.recurring_run_id}"
        return Started(url, replaced=earlier)
    run_id = client.run_pipeline(**shared).run_id

    def poll() -> tuple[bool, list[str]] | None:
        run = client.get_run(run_id)
        if run.state not in ("SUCCEEDED", "FAILED", "SKIPPED", "CANCELED"):
            return None
        tasks = (run.run_details and run.run_details.task_details) or []
        return run.state == "SUCCEEDED", [
            task.display_name for task in tasks if task.state == "FAILED"
        ]

    return Started(f"{host}/#/runs/details/{run_id}", poll)


def _kfp_schedules(client: kfp.Client, experiment: str, name: str) -> Iterator[str]:
    """Yields the ids of those that have a name."""
    token = ""
    while True:
        page = client.list_recurring_runs(token, page_size=100, experiment_id=experiment)
        yield from (s.recurring_run_id for s in page.recurring_runs or () if s.display_name == name)
        if not (token := page.next_page_token):
            return
