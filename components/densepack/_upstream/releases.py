"""What differs between the libraries of the supported TFX releases."""

from contextlib import AbstractContextManager
from typing import Any
from unittest import mock

# From pyarrow 13, Parquet renames a list's items by default, and tfx_bsl then fails to fill nulls.
PARQUET_OPTIONS: dict[str, Any] = {"use_compliant_nested_type": False}


def default_runner_in_process() -> AbstractContextManager[Any]:
    """Pins the runner of pipelines that are built with no options, as `BeamDagRunner`'s own is.

    From Beam 2.68 the default first tries Prism, which it downloads.
    """
    from apache_beam.options.pipeline_options import StandardOptions

    runner = "apache_beam.runners.portability.fn_api_runner.fn_runner.FnApiRunner"
    return mock.patch.object(StandardOptions, "DEFAULT_RUNNER", runner)
