"""A whole run on URLs, which `open` and `os.path` cannot follow.

TensorFlow knows the `file://` scheme. TFX and Beam are taught it here, as they know `gs://`.
"""

import posixpath
from urllib.parse import urlparse

import pytest
from apache_beam.io import filesystem
from apache_beam.io.localfilesystem import LocalFileSystem
from tfx.dsl.io import filesystem_registry
from tfx.dsl.io.plugins.tensorflow_gfile import TensorflowFilesystem

from support.commands import read_json, served
from support.tables import two_kinds, write_config, write_csv

pytestmark = pytest.mark.pipeline

DISK = LocalFileSystem(None)


class UrlsForTfx(TensorflowFilesystem):
    SUPPORTED_SCHEMES = ("file://",)


def on_disk(method):
    def path(argument):
        if isinstance(argument, list | tuple):
            return list(map(path, argument))
        return argument.removeprefix("file://") if isinstance(argument, str) else argument

    return staticmethod(lambda *arguments, **options: method(*map(path, arguments), **options))


class UrlsForBeam(filesystem.FileSystem):
    """Beam finds a file system among the subclasses, by its scheme."""

    scheme = classmethod(lambda cls: "file")
    join, split = staticmethod(posixpath.join), staticmethod(posixpath.split)
    has_dirs = staticmethod(lambda: True)
    create, open, copy = on_disk(DISK.create), on_disk(DISK.open), on_disk(DISK.copy)
    mkdirs, rename, delete = on_disk(DISK.mkdirs), on_disk(DISK.rename), on_disk(DISK.delete)
    exists, size = on_disk(DISK.exists), on_disk(DISK.size)
    checksum = last_updated = None

    def metadata(self, path):
        return filesystem.FileMetadata(path, self.size(path))

    def _url_dirname(self, url):
        return url.rpartition("/")[0]

    def _list(self, folder):
        return [self.metadata(f"file://{file.path}") for file in DISK._list(urlparse(folder).path)]


def test_no_step_takes_a_url_for_a_local_path(cli, tmp_path, monkeypatch):
    filesystem_registry.DEFAULT_FILESYSTEM_REGISTRY.register(UrlsForTfx, priority=0)
    here, bucket = tmp_path / "here", tmp_path / "bucket"
    for folder in here, bucket:
        folder.mkdir()
    monkeypatch.chdir(here)
    data = write_csv(bucket / "days.csv", *two_kinds(150)).as_uri()
    root, out = (bucket / "root").as_uri(), bucket / "out.csv"
    config = write_config(here, root=root, metadata="store", data={"path": data})
    cli("run", config).ok()
    cli("run", config, "--set", "model.seed=1").ok()
    assert read_json(bucket / "root/summary.json")["baseline_metrics"]["accuracy"] > 0.7
    assert len(served(bucket / "root")) == 2
    cli("predict", root, data, "--out", out.as_uri()).ok()
    assert len(out.read_text().splitlines()) == 151
    cli("rollback", root).ok()
    assert "restores" in cli("versions", root).ok().out
    cli("clean", config).ok()
    assert {path.name for path in here.iterdir()} == {"config.yaml", "store"}
