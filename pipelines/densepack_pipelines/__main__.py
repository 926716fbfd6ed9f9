"""`python -m densepack_pipelines` is the `densepack` command."""

from densepack_pipelines.cli import app

app(prog_name="densepack")
