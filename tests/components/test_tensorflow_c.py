"""TensorFlow's C API gives what its Python API gives."""

import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

from densepack._upstream.tensorflow_c import InvalidArgument, SavedModel

# TensorFlow keeps a text of up to 22 bytes in place, and a longer one elsewhere.
TEXTS = ["", "süd", b"a\0b", "x" * 22, "y" * 23, "z" * 5000]
BYTES = [text.encode() if isinstance(text, str) else text for text in TEXTS]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    module = tf.Module()
    module.gain = tf.Variable(2.0)
    module.table = tf.lookup.StaticHashTable(
        tf.lookup.KeyValueTensorInitializer(["süd", "y" * 23], tf.constant([7, 9], tf.int64)), -1
    )

    @tf.function(input_signature=[tf.TensorSpec([None, 2]), tf.TensorSpec([None], tf.string)])
    def serve(values, text):
        tf.debugging.assert_non_negative(values, "a value is negative")
        return {
            "scaled": values * module.gain,
            "exact": tf.cast(values, tf.float64),
            "code": module.table.lookup(text),
            "same": text,
            "pairs": tf.stack([text, text + "!"], axis=1),
        }

    path = str(tmp_path_factory.mktemp("modèle"))
    tf.saved_model.save(module, path, {"serving_default": serve})
    return path


def answer(model, values, texts):
    inputs = {"values": values, "text": np.array(texts, object)}
    return model.run(model.signatures["serving_default"], inputs)


def test_numbers_texts_tables_and_variables_come_through(folder):
    values = np.arange(12.0).reshape(2, 6).T  # This is neither float32 nor contiguous.
    found = answer(SavedModel(folder), values, TEXTS)
    assert found["scaled"].tolist() == (2 * values).tolist()
    assert found["exact"].tolist() == values.tolist()
    assert found["code"].tolist() == [-1, 7, -1, -1, 9, -1]
    assert found["same"].tolist() == BYTES
    assert found["pairs"].tolist() == [[text, text + b"!"] for text in BYTES]


def test_the_signatures_are_described(folder):
    ((name, (inputs, outputs)),) = SavedModel(folder).signatures.items()
    assert name == "serving_default"
    assert {key: spec[1:] for key, spec in inputs.items()} == {
        "text": ("DT_STRING", (-1,)),
        "values": ("DT_FLOAT", (-1, 2)),
    }
    assert [spec.dtype for spec in outputs.values()] == ["int64", "float64", "O", "O", "float32"]


def test_no_rows_give_no_rows(folder):
    assert answer(SavedModel(folder), np.empty((0, 2)), [])["pairs"].shape == (0, 2)


def test_threads_get_their_own_answers(folder):
    model = SavedModel(folder)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: answer(model, [[n, 0]], [f"{n:40}"]), range(200)))
    assert [(f["scaled"][0, 0], int(f["same"][0])) for f in found] == [
        (2 * n, n) for n in range(200)
    ]


def test_a_copy_outlives_the_original(folder):
    duplicate = copy.deepcopy(SavedModel(folder))
    assert answer(duplicate, [[1, 2]], ["süd"])["code"].tolist() == [7]


def test_a_fork_is_refused_where_it_would_hang(folder, monkeypatch):
    model = SavedModel(folder)
    monkeypatch.setattr("os.getpid", lambda: -1)
    with pytest.raises(RuntimeError, match="spawn"):
        answer(model, [[1, 2]], ["a"])


def test_failures_say_their_cause(folder, tmp_path):
    with pytest.raises(InvalidArgument, match="a value is negative"):
        answer(SavedModel(folder), [[1, -1]], ["a"])
    with pytest.raises(RuntimeError, match="Could not find SavedModel"):
        SavedModel(str(tmp_path))


def test_tensorflow_can_be_imported_after_its_library_was_loaded(folder):
    program = f"""
import sys
from densepack._upstream.tensorflow_c import SavedModel
model = SavedModel({folder!r})
assert "tensorflow" not in sys.modules
import tensorflow as tf
print(int(tf.add(1, 2)), *model.signatures)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "3 serving_default\n"), done.stderr


@pytest.mark.slow
def test_a_graph_may_have_the_ops_of_tensorflow_text(tmp_path):
    text = pytest.importorskip("tensorflow_text")
    fold = tf.function(text.case_fold_utf8, input_signature=[tf.TensorSpec([None], tf.string)])
    tf.saved_model.save(tf.Module(), str(tmp_path), fold)

    def loading(name):
        program = f"from densepack.serving import predictor; predictor.{name}({str(tmp_path)!r})"
        return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert "Op type not registered" in loading("SavedModel").stderr
    assert loading("_loaded").returncode == 0
