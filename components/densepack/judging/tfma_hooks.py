"""The module that the Evaluator is pointed at."""

from typing import Any

import apache_beam as beam
import tensorflow_model_analysis as tfma
from tensorflow_model_analysis.extractors.slice_key_extractor import SLICE_KEY_EXTRACTOR_STAGE_NAME

from densepack.judging.scoring import Measure


def custom_extractors(eval_shared_model: Any, **_: Any) -> list[tfma.extractors.Extractor]:
    """Feeds the raw rows to each model's own serving graph."""
    models = eval_shared_model if isinstance(eval_shared_model, list) else [eval_shared_model]
    folders = {model.model_name: model.model_path for model in models}
    # TFMA computes its metrics after the stage of this name.
    return [tfma.extractors.Extractor(SLICE_KEY_EXTRACTOR_STAGE_NAME, beam.ParDo(Measure(folders)))]
