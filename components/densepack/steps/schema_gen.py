"""The schema, generated from the column declaration and so the same for every split and run."""

from tfx.dsl.components.base.executor_spec import ExecutorClassSpec
from tfx.types import standard_artifacts
from tfx.utils import io_utils

from densepack import files
from densepack.packing.schema import raw_schema
from densepack.recipe import Recipe
from densepack.steps.base import Artifacts, Component, Parameters, Timed, spec, uri


class SchemaGenExecutor(Timed):
    """Writes the schema."""

    def run(self, inputs: Artifacts, outputs: Artifacts, parameters: Parameters) -> None:
        schema = raw_schema(Recipe.model_validate_json(parameters["settings"]))
        io_utils.write_pbtxt_file(files.join(uri(outputs, "schema"), "schema.pbtxt"), schema)


class SchemaGen(Component):
    """Declares the columns' types, where the stock component would guess them."""

    SPEC_CLASS = spec(
        inputs={},
        outputs={"schema": standard_artifacts.Schema},
        parameters=("settings", "fingerprint"),
        optional=("fingerprint",),
    )
    EXECUTOR_SPEC = ExecutorClassSpec(SchemaGenExecutor)
