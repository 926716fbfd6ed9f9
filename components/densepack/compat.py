"""All that differs between TFX releases, or leans on a private name of TFX or Beam."""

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
