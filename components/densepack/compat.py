"""All that differs between TFX releases, and helpers that lean on a library's private names."""

import struct
from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

from apache_beam.io.tfrecordio import _TFRecordUtil
from apache_beam.options.pipeline_options import StandardOptions

read_tfrecord = _TFRecordUtil.read_record

# From pyarrow 13, Parquet renames a list's items by default, and tfx_bsl then fails to fill nulls.
PARQUET_OPTIONS: dict[str, Any] = {"use_compliant_nested_type": False}


def is_tfrecord_header(start: bytes) -> bool:
    """Whether twelve bytes are a record's length and its checksum."""
    return start[8:] == struct.pack("<I", _TFRecordUtil._masked_crc32c(start[:8]))


def default_runner_in_process() -> AbstractContextManager[Any]:
    """Pins the runner of pipelines built with no options, as `BeamDagRunner`'s own is.

    From Beam 2.68 the default first tries Prism, which it downloads.
    """
    runner = "apache_beam.runners.portability.fn_api_runner.fn_runner.FnApiRunner"
    return mock.patch.object(StandardOptions, "DEFAULT_RUNNER", runner)


def only_quantiles_asked_for() -> AbstractContextManager[Any]:
    """Keeps TFDV from taking a hundred quantiles for each one that it reports.

    It loops over them in Python to fill an equal-width histogram, of which densepack asks one bar.
    The patch holds in this process alone: Beam workers elsewhere still take them all.
    """
    generator = "tensorflow_data_validation.statistics.generators.basic_stats_generator"
    return mock.patch(f"{generator}._NUM_QUANTILES_FACTOR_FOR_STD_HISTOGRAM", 1)


def exempt_from_autograph() -> None:
    """Keeps AutoGraph from rewriting code that has no need of it, which costs seconds on each run.

    That is densepack's own graphs, and `tf_keras`, which TensorFlow 2.16 does not know yet.
    """
    from tensorflow.python.autograph.core import config  # the readers load no TensorFlow

    known = {rule._prefix for rule in config.CONVERSION_RULES}
    more = [config.DoNotConvert(name) for name in ("tf_keras", "densepack") if name not in known]
    config.CONVERSION_RULES += tuple(more)
