"""DataFrames whose columns have types that Arrow does not take as they are."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from densepack.reading.dataset import Dataset
from densepack.reading.frames import FrameTable
from densepack.reading.request import Request

NUMBERS = np.array([1.5, np.nan, 3])


def read(frame, folder):
    """Returns the readings as `predict` gets them, and as `run` does through a file."""
    (table := FrameTable(frame, None)).write(path := str(folder / "frame.parquet"))
    datasets = (Dataset({"path": given}, Request(numbers=("flow",))) for given in (table, path))
    return [next(dataset.batches()).numbers[:, 0] for dataset in datasets]


@pytest.mark.parametrize(
    "readings",
    [
        NUMBERS.astype(">f8"),
        NUMBERS.astype("float16"),
        pd.Series(list(NUMBERS.astype("float16")), dtype=object),
        pd.arrays.ArrowExtensionArray(pa.array(NUMBERS.astype("float16"), from_pandas=True)),
        [1.5, "NA", 3],
    ],
)
def test_readings_of_an_odd_type_are_read(tmp_path, readings):
    assert_array_equal(read(pd.DataFrame({"flow": readings}), tmp_path), [NUMBERS] * 2)


@pytest.mark.parametrize("cells", [[2**70, 1, 2], [-1, 2**63, 0], ["\ud800", "a", None], [{}] * 3])
def test_an_unused_column_may_hold_anything(tmp_path, cells):
    frame = pd.DataFrame({"flow": NUMBERS, "other": pd.Series(cells, dtype=object)})
    assert_array_equal(read(frame, tmp_path), [NUMBERS] * 2)
