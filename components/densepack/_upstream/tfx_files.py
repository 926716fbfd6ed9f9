"""A file system for TFX, through the registry that it keeps for plugins."""

from collections.abc import Callable

from tfx.dsl.io import filesystem_registry
from tfx.dsl.io.plugins.tensorflow_gfile import TensorflowFilesystem


def without_folders_on_buckets(
    delete: Callable[[str], None], delete_tree: Callable[[str], None]
) -> None:
    """A bucket needs no folders, and TensorFlow spends some 50 requests on those of each step."""

    class Folderless(TensorflowFilesystem):
        SUPPORTED_SCHEMES = ["gs://"]
        makedirs = mkdir = staticmethod(lambda path: None)
        # TFX removes a failed step's empty folder as a file. An error there would hide the step's.
        remove = staticmethod(delete)
        rmtree = staticmethod(delete_tree)

    filesystem_registry.DEFAULT_FILESYSTEM_REGISTRY.register(Folderless, priority=5)
