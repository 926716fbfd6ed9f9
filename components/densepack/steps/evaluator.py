"""TFX's Evaluator, with the baseline vetted before it and the results put in words after it."""

from tfx import components
from tfx.components.evaluator import executor as evaluator
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec
from tfx.utils import path_utils

from densepack import files
from densepack.judging import gate, scores
from densepack.layout import Layout
from densepack.steps.base import Artifacts, OnBeam, Parameters, uri
from densepack.steps.baseline import model_in


class EvaluatorExecutor(OnBeam, evaluator.Executor):
    """Scores the candidate and the served model, each through its own serving graph."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        served = model_in(inputs, "baseline_model")
        candidate = Layout.read(path_utils.serving_model_dir(uri(inputs, "model")))
        mismatch = served and candidate.mismatch(Layout.read(served))
        if not served or mismatch:
            inputs = inputs | {"baseline_model": []}
        super().run(inputs, outputs, parameters)

        (blessing,) = outputs["blessing"]
        limited = blessing.has_custom_property("blessed")
        if not limited:  # with no threshold TFX gives no verdict, and its Pusher would refuse
            files.write(files.join(blessing.uri, "BLESSED"), "")
            blessing.set_int_custom_property("blessed", 1)
        found = gate.read_scores(uri(outputs, "evaluation"), limited)
        if mismatch:
            found.notes.append(f"the served model is no baseline: {mismatch}")
        files.write(
            files.join(uri(outputs, "evaluation"), scores.FILE_NAME), found.model_dump_json()
        )


class Evaluator(components.Evaluator):
    """The model gate."""

    EXECUTOR_SPEC = BeamExecutorSpec(EvaluatorExecutor)
