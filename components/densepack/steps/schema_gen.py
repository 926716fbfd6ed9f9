"""The schema, from the types that the examples are stored in."""

from tfx.dsl.components.base.base_component import BaseComponent
from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import BaseChannel, standard_artifacts
from tfx.utils import io_utils

from densepack.artifacts.ingest import IngestRecord
from densepack.core import files
from densepack.packing.schema import raw_schema
from densepack.reading import stored
from densepack.steps.base import (
    AnySettings,
    Artifacts,
    Executor,
    Parameters,
    as_parameter,
    filled,
    spec,
    uri,
)


class SchemaGenExecutor(Executor):
    """Writes the schema."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        folder = uri(inputs, "examples")
        schema = raw_schema(next(stored.batches(folder, "train")), bool(IngestRecord.find(folder)))
        io_utils.write_pbtxt_file(files.join(uri(outputs, "schema"), "schema.pbtxt"), schema)


class SchemaGen(BaseComponent):
    """Gives `outputs["schema"]`. Unlike the stock component, it infers no domains or limits.

    Args:
        settings: A config, or a mapping of its sections.
        examples: The output of any ExampleGen.
    """

    SPEC_CLASS = spec(
        inputs={"examples": standard_artifacts.Examples},
        outputs={"schema": standard_artifacts.Schema},
        parameters=("settings",),
    )
    EXECUTOR_SPEC = ExecutorClassSpec(SchemaGenExecutor)

    def __init__(self, settings: AnySettings, examples: BaseChannel) -> None:
        super().__init__(filled(self, examples=examples, settings=as_parameter(settings, "data")))
