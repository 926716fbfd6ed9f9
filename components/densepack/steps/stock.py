"""TFX's own StatisticsGen, Transform and Trainer, timed and run like the other steps."""

from tfx import components
from tfx.components.statistics_gen import executor as statistics_gen
from tfx.components.trainer import executor as trainer
from tfx.components.transform import executor as transform
from tfx.dsl.components.base.executor_spec import BeamExecutorSpec, ExecutorClassSpec

from densepack.steps.base import OnBeam, Timed


class StatisticsGenExecutor(OnBeam, statistics_gen.Executor):
    """The stock executor."""


class StatisticsGen(components.StatisticsGen):
    """TFDV's statistics of each split."""

    EXECUTOR_SPEC = BeamExecutorSpec(StatisticsGenExecutor)


class TransformExecutor(OnBeam, transform.Executor):
    """The stock executor."""


class Transform(components.Transform):
    """Fits and applies the packing."""

    EXECUTOR_SPEC = BeamExecutorSpec(TransformExecutor)


class TrainerExecutor(Timed, trainer.GenericExecutor):
    """The stock executor."""


class Trainer(components.Trainer):
    """Trains and exports the model."""

    EXECUTOR_SPEC = ExecutorClassSpec(TrainerExecutor)
