"""The steps that fail a run. They stand apart, because a step that fails publishes no artifact."""

from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import BaseChannel
from tfx.types.experimental import simple_artifacts

from densepack.artifacts.findings import Findings
from densepack.artifacts.monitoring import Monitoring
from densepack.artifacts.summary import Summary
from densepack.core.errors import Refused
from densepack.steps.base import Artifacts, Executor, Parameters, filled, spec, uri
from densepack.steps.report import Report, ReportExecutor


class DataReportExecutor(ReportExecutor):
    """Does nothing unless the data has changed."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        if Findings.read(uri(inputs, "anomalies")).lines:
            super().run(inputs, outputs, parameters)


class DataReport(Report):
    """Reports before training, when `checks.on_drift` is `stop`."""

    EXECUTOR_SPEC = ExecutorClassSpec(DataReportExecutor)


class VerdictExecutor(Executor):
    """Raises if the summary tells of a refusal, a stop or a model that has degraded."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        if (summary := Summary.find(uri(inputs, "summary"))) and summary.failed:
            raise Refused(summary.headline)
        if (found := Monitoring.find(uri(inputs, "summary"))) and found.degraded:
            raise Refused(found.headline)


class Verdict(BaseComponent):
    """Fails the run if the `summary` of a `Report` or of a `Monitor` is bad news."""

    SPEC_CLASS = spec(inputs={"summary": simple_artifacts.Metrics}, outputs={}, parameters=())
    EXECUTOR_SPEC = ExecutorClassSpec(VerdictExecutor)

    def __init__(self, summary: BaseChannel) -> None:
        super().__init__(filled(self, summary=summary))
