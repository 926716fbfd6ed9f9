"""A whole run on TensorFlow's `ram://`, which `open` and `os.path` cannot reach."""

import io
import json

import tensorflow as tf
from apache_beam.io import filesystem
from support.tables import two_kinds, write_config, write_csv
from tfx.dsl.io import filesystem_registry
from tfx.dsl.io.plugins.tensorflow_gfile import TensorflowFilesystem

gfile = tf.io.gfile


class RamForTfx(TensorflowFilesystem):
    SUPPORTED_SCHEMES = ("ram://",)


class _Upload(io.BytesIO):
    def __init__(self, path):
        super().__init__()
        self.path = path

    def close(self):
        if not self.closed:
            gfile.makedirs(self.path.rpartition("/")[0])
            if gfile.exists(self.path):
                gfile.remove(self.path)
            with gfile.GFile(self.path, "wb") as file:
                file.write(self.getvalue())
        super().close()


class RamForBeam(filesystem.FileSystem):
    """Beam finds a file system among the subclasses, by its scheme."""

    scheme = classmethod(lambda cls: "ram")
    join = staticmethod(lambda *parts: "/".join(part.rstrip("/") for part in parts))
    split = staticmethod(lambda path: tuple(path.rsplit("/", 1)))
    has_dirs = staticmethod(lambda: False)
    mkdirs = staticmethod(gfile.makedirs)
    exists = staticmethod(gfile.exists)
    size = staticmethod(lambda path: gfile.stat(path).length)
    copy = checksum = last_updated = None

    def metadata(self, path):
        return filesystem.FileMetadata(path, self.size(path))

    def _list(self, prefix):
        top = prefix.rpartition("/")[0]
        found = (f"{folder}/{name}" for folder, _, names in gfile.walk(top) for name in names)
        return [self.metadata(path) for path in found if path.startswith(prefix)]

    def create(self, path, mime_type=None, compression_type=None):
        return _Upload(path)

    def open(self, path, mime_type=None, compression_type=None):
        with gfile.GFile(path, "rb") as file:
            return io.BytesIO(file.read())

    def rename(self, sources, destinations):
        for source, destination in zip(sources, destinations, strict=True):
            with self.create(destination) as file:
                file.write(self.open(source).read())
            gfile.remove(source)

    def delete(self, paths):
        for path in paths:
            (gfile.rmtree if gfile.isdir(path) else gfile.remove)(path)


def rename_as_a_bucket_does(source, destination, overwrite=False):
    """`ram://` would move a folder's name and leave its files behind."""
    for folder, _, names in gfile.walk(source):
        for name in names:
            path = f"{folder}/{name}"
            RamForBeam(None).rename([path], [destination + path.removeprefix(source)])


def test_a_run_and_a_prediction_touch_no_local_file(cli, tmp_path, monkeypatch):
    filesystem_registry.DEFAULT_FILESYSTEM_REGISTRY.register(RamForTfx, priority=0)
    monkeypatch.setattr(gfile, "rename", rename_as_a_bucket_does)
    monkeypatch.chdir(tmp_path)
    with _Upload("ram://bucket/days.csv") as file:
        file.write(write_csv(tmp_path / "local.csv", *two_kinds(150)).read_bytes())
    config = write_config(
        tmp_path, root="ram://bucket/root", metadata="here", data={"path": "ram://bucket/days.csv"}
    )
    cli("run", config).ok()
    cli("run", config, "--set", "model.seed=1").ok()
    summary = json.load(gfile.GFile("ram://bucket/root/summary.json"))
    assert summary["pushed"] and summary["baseline_metrics"]["accuracy"] > 0.7
    cli(
        "predict", "ram://bucket/root", "ram://bucket/days.csv", "--out", "ram://bucket/out.csv"
    ).ok()
    assert len(gfile.GFile("ram://bucket/out.csv").readlines()) == 151
    assert {path.name for path in tmp_path.iterdir()} == {"local.csv", "config.yaml", "here"}
