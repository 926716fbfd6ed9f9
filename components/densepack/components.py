"""densepack's TFX components. Each takes stock artifact types, and works between stock steps."""

from densepack.steps.baseline import Baseline
from densepack.steps.daily import Monitor, Predict
from densepack.steps.data_checks import DataChecks
from densepack.steps.evaluator import Evaluator
from densepack.steps.example_gen import ExampleGen
from densepack.steps.pusher import Pusher
from densepack.steps.refit import Refit
from densepack.steps.report import Report
from densepack.steps.schema_gen import SchemaGen
from densepack.steps.statistics_gen import StatisticsGen
from densepack.steps.trainer import Trainer, Tuner
from densepack.steps.transform import Transform
from densepack.steps.verdict import Verdict

__all__ = [
    "Baseline",
    "DataChecks",
    "Evaluator",
    "ExampleGen",
    "Monitor",
    "Predict",
    "Pusher",
    "Refit",
    "Report",
    "SchemaGen",
    "StatisticsGen",
    "Trainer",
    "Transform",
    "Tuner",
    "Verdict",
]
