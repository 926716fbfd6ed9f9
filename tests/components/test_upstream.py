"""Each private name that `_upstream` relies on is still there, and is still used as before."""

import inspect
import io
import re
import resource
from concurrent.futures import ThreadPoolExecutor

import apache_beam as beam
import pytest
import tensorflow as tf
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners.worker import statecache
from apache_beam.transforms import core
from tensorflow.python.autograph.core import config
from tensorflow_transform import analyzer_nodes
from tensorflow_transform.saved.saved_transform_io_v2 import SavedModelLoader
from tfx.components.pusher import executor as pusher
from tfx.components.transform import executor as transform
from tfx.dsl.components.base.base_beam_executor import BaseBeamExecutor
from tfx.dsl.components.base.base_executor import BaseExecutor
from tfx.orchestration.beam import beam_dag_runner
from tfx_bsl.tfxio import telemetry

from densepack._upstream import autograph, frames, kubeflow, releases, tfrecords
from densepack._upstream.local_runner import LocalRunner
from support.tables import REPOSITORY


@pytest.mark.parametrize(
    ("owner", "use"),
    [
        (beam_dag_runner.PipelineNodeAsDoFn, "self._run_node()"),
        (beam_dag_runner.PipelineNodeAsDoFn, "self._node_id ="),
        (beam_dag_runner.BeamDagRunner, "self._PIPELINE_NODE_DO_FN_CLS("),
        (BaseExecutor, "self._context ="),
        (BaseBeamExecutor, "self._beam_pipeline_args ="),
        (BaseBeamExecutor, "def _make_beam_pipeline(self)"),
        (pusher.Executor, "def _MarkPushed("),
        (pusher.Executor, "def _MarkNotPushed("),
        (transform.Executor, "TransformProcessor()"),
        (transform.TransformProcessor, "self._EncodeAndWrite("),
        (transform.TransformProcessor, "class _RecordBatchToExamplesFn("),
        (SavedModelLoader, "self._imported ="),
        (SavedModelLoader, "self._structured_inputs ="),
        (analyzer_nodes, "TemporaryAssetInfo = "),
        (analyzer_nodes, "def wrap_as_tensor("),
        (core.get_function_arguments, "get_function_args_defaults(f)"),
        (PipelineOptions.view_as, "view._all_options = self._all_options"),
        (statecache, "get_deep_size(value)"),
        (telemetry, "ProfileRecordBatches"),
    ],
)
def test_a_private_name_is_in_its_librarys_source(owner, use):
    assert use in inspect.getsource(owner)


def test_autograph_leaves_our_graphs_alone():
    autograph.exempt_own_code()
    actions = {rule.get_action(autograph) for rule in config.CONVERSION_RULES}
    assert config.Action.DO_NOT_CONVERT in actions


def test_beam_reads_a_record_that_tensorflow_wrote(tmp_path):
    with tf.io.TFRecordWriter(str(tmp_path / "one")) as writer:
        writer.write(b"row")
    file = io.BytesIO((tmp_path / "one").read_bytes())
    assert [tfrecords.read_record(file), tfrecords.read_record(file)] == [b"row", None]


def test_tensorflow_reads_the_batches_that_beam_wrote(tmp_path):
    with beam.Pipeline(LocalRunner()) as pipeline:
        batches = pipeline | beam.Create([[b"a", b""], [], [b"bc"]])
        _ = batches | beam.io.Write(tfrecords.BatchSink(str(tmp_path / "rows")))
    records = tf.data.TFRecordDataset(list(map(str, tmp_path.glob("rows*"))))
    assert sorted(records.as_numpy_iterator()) == [b"", b"a", b"bc"]


def test_the_kubeflow_flags_are_parsed():
    flags = ["--executor_class_path=a.B", "--json_serialized_invocation_args={}", "--runner=X"]
    arguments, others = kubeflow.parse_flags(["program", *flags])
    assert arguments.executor_class_path == "a.B" and "--runner=X" in others


def test_the_default_runner_is_in_process():
    with releases.default_runner_in_process():
        assert "FnApiRunner" in StandardOptions.DEFAULT_RUNNER
        assert type(beam.Pipeline().runner).__name__ == "FnApiRunner"


def test_the_local_runner_keeps_what_passes_through_a_lone_flatten(tmp_path):
    with beam.Pipeline(LocalRunner()) as pipeline:
        numbers = [pipeline | beam.Create([1, 2, 3])] | beam.Flatten()
        _ = numbers | beam.CombineGlobally(sum) | beam.Map(lambda n: (tmp_path / str(n)).touch())
    assert (tmp_path / "6").exists()


def test_deep_calls_with_room_map_no_memory_again():
    def down(depth):
        return depth and 1 + down(depth - 1)

    @frames.roomy
    def page_faults(times):
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        assert [down(600) for _ in range(times)] == [600] * times
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    with ThreadPoolExecutor() as pool:  # A new thread lacks the room that every test is given.
        assert pool.submit(page_faults, 1000).result() < 1000


def test_no_other_folder_uses_a_librarys_insides():
    private = r"\S*(\._|\.python\.)\S* import|\S+ import _"
    inside = re.compile(rf"^\s*from (?!densepack)({private})", re.MULTILINE)
    sources = [
        *(REPOSITORY / "components").rglob("*.py"),
        *(REPOSITORY / "pipelines").rglob("*.py"),
    ]
    users = {path.parent.name for path in sources if inside.search(path.read_text())}
    assert users == {"_upstream"}
