"""Deletes old intermediate artifacts."""

import posixpath

import ml_metadata as mlmd
from ml_metadata.proto import metadata_store_pb2 as proto
from tfx.dsl.io import fileio

from densepack import files
from densepack.errors import InputError
from densepack.reporting import summary
from densepack_pipelines import roots
from densepack_pipelines.config import Config


def clean(config: Config) -> int:
    """Deletes the artifacts that the latest finished run did not use. Returns the bytes freed."""
    if not files.exists(files.join(config.root, summary.FILE_NAME)):
        raise InputError(f"no run has finished in {config.root}, so there is nothing to clean")
    artifacts = files.join(config.root, roots.ARTIFACTS)

    def execution(path: str) -> tuple[str, str]:
        """An artifact is at `<step>/<output>/<execution>`."""
        step, _, number, *_ = [*posixpath.relpath(path, artifacts).split("/"), "", ""]
        return step, number

    kept = {execution(step.artifact) for step in summary.Summary.read(config.root).steps.values()}
    # Marked first, so that the cache can never offer an artifact that is half deleted.
    source = proto.SqliteMetadataSourceConfig(filename_uri=roots.database(config))
    store = mlmd.MetadataStore(proto.ConnectionConfig(sqlite=source))
    old = [artifact for artifact in store.get_artifacts() if execution(artifact.uri) not in kept]
    for artifact in old:
        artifact.state = proto.Artifact.DELETED
    store.put_artifacts(old)

    sizes = {
        p: size for p, size in files.under(artifacts, "**").items() if execution(p) not in kept
    }
    folders = {tuple(posixpath.relpath(path, artifacts).split("/")[:3]) for path in sizes}
    for folder in folders:
        fileio.rmtree(files.join(artifacts, *folder))
    return sum(sizes.values())
