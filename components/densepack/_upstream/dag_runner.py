"""The insides of TFX's `BeamDagRunner`."""

from collections.abc import Callable
from typing import ClassVar

from tfx.orchestration.beam import beam_dag_runner
from tfx.orchestration.pipeline import Pipeline

from densepack._upstream import releases

# Takes a step's name, and a function that runs the step.
Wrapper = Callable[[str, Callable[[], None]], None]


class _Node(beam_dag_runner.PipelineNodeAsDoFn):
    # Beam pickles this object, and rewrites the exceptions that pass through it. So the wrapper and
    # the failure are kept on the class, which stays in this process.
    wrappers: ClassVar[list[Wrapper]] = []
    failures: ClassVar[list[BaseException]] = []

    def _run_node(self) -> None:
        try:
            self.wrappers[0](self._node_id, super()._run_node)
        except BaseException as error:
            self.failures.append(error)
            raise


class _Runner(beam_dag_runner.BeamDagRunner):
    _PIPELINE_NODE_DO_FN_CLS = _Node


def run(pipeline: Pipeline, wrapper: Wrapper) -> None:
    """Runs each step through the wrapper, and raises what a failing step raised."""
    _Node.wrappers[:], _Node.failures[:] = [wrapper], []
    try:
        with releases.default_runner_in_process():
            _Runner().run(pipeline)
    except Exception:
        if _Node.failures:
            raise _Node.failures[0] from _Node.failures[0].__cause__
        raise
