import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from densepack import InputError, PackSpec
from densepack.modeling.example_parser import ExampleParser
from densepack.packing.gather import floats, gather
from support.training import example

NAN = np.nan
NAMES = PackSpec(columns="1..288").names


def test_slots_follow_the_declaration_and_not_text_order():
    inputs = {name: tf.constant([int(name)]) for name in sorted(NAMES)}
    assert_array_equal(gather(inputs, NAMES), [np.arange(1, 289)])


@pytest.mark.parametrize("rows", [1, 3])
def test_dense_sparse_and_ragged_columns_mix(rows):
    kinds = [
        lambda n: tf.fill([rows], float(n)),
        lambda n: tf.fill([rows, 1], n),
        lambda n: tf.ragged.constant([[n]] * rows),
        lambda n: tf.SparseTensor([[0, 0]], [float(n)], [rows, 1]),
        lambda n: tf.SparseTensor(np.empty((0, 2), int), np.empty(0, "f"), [rows, 0]),
    ]
    found = gather({name: kinds[slot % 5](slot) for slot, name in enumerate(NAMES)}, NAMES)
    expected = np.tile(np.arange(288.0), (rows, 1))
    expected[1:, 3::5] = expected[:, 4::5] = NAN
    assert_array_equal(found, expected)


def test_a_column_that_stock_tfx_took_for_text_is_read():
    assert_array_equal(gather({"a": tf.constant(["1.5", " NA", ""])}, ["a"]), [[1.5], [NAN], [NAN]])


def test_two_values_in_a_cell_name_the_column():
    inputs = {
        "fine": tf.ragged.constant([[1.0], []]),
        "rpm": tf.ragged.constant([[1.0], [2.0, 3.0]]),
    }
    with pytest.raises(tf.errors.InvalidArgumentError, match="rpm"):
        gather(inputs, ["fine", "rpm"])
    with pytest.raises(InputError, match="'rpm' has shape"):
        gather({"rpm": tf.zeros([3, 2])}, ["rpm"])
    with pytest.raises(tf.errors.InvalidArgumentError, match="rpm"):
        ExampleParser(["fine", "rpm"], floats)([example({"rpm": [1.0, 2.0]})])


def test_examples_may_hold_any_type_and_lack_any_column():
    records = [
        example({"b": [60], "a": [0.5], "other": [1, 2]}),
        b"",
        example({"b": [b"7"], "a": []}),
    ]
    assert_array_equal(
        ExampleParser(["a", "b"], floats)(records), [[0.5, 60], [NAN, NAN], [NAN, 7]]
    )
