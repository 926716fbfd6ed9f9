import subprocess
import sys

import pytest

from densepack import InputError
from densepack_pipelines import load_config
from support.tables import two_kinds, write_config, write_csv

MINIMAL = "data:\n  path: days.csv\n  label: 0\n  columns: 1..288\n"


@pytest.fixture
def load(tmp_path):
    def loaded(text, *overrides):
        (tmp_path / "config.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(tmp_path / "config.yaml", overrides=overrides)

    return loaded


def test_only_data_is_required_and_paths_start_at_the_file(load, tmp_path):
    config = load(MINIMAL)
    assert (config.data.labels, config.spec.packed_shape) == (("0",), (288,))
    assert (config.data.path, config.root) == (f"{tmp_path}/days.csv", f"{tmp_path}/runs/densepack")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(load, encoding):
    assert load(MINIMAL.replace("\n", "\r\n").encode(encoding)) == load(MINIMAL)


@pytest.mark.parametrize("name", ["no", "007", "1e3", "2024-01-01"])
def test_a_name_is_never_taken_for_another_type(load, name):
    assert load(MINIMAL.replace("label: 0", f"label: {name}")).data.labels == (name,)


def test_overlays_merge_key_by_key(tmp_path):
    base = write_config(tmp_path, pack={"fill": "linear", "mask": True}, gate={"auc": {"min": 0.5}})
    config = load_config(base, {"pack": {"fill": 0}, "gate": None}, overrides=["pack.shape=[3, 4]"])
    assert (config.pack.fill, config.pack.mask, config.pack.shape, config.gate) == (
        0,
        True,
        (3, 4),
        {},
    )


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.epoch=3", "model: unknown key 'epoch'; did you mean 'epochs'"),
        ("model.epochs=many", "model.epochs: should be a valid integer.*'many'"),
        ("pack.fill=nan", "pack.fill: should be 'mean'.*, or should be a finite number"),
        ("pack.shape=[24, 13]", "312 slots for 288 columns"),
        ("data.label=7", "the label 7 is among the columns"),
        ("data.columns=[1..9, 9]", "named twice: 9"),
        ("data.columns=1..999999999", "more than 25,000 columns"),
        ("data.train=a.csv", "either path, or both train and eval"),
        ("gate.mae.max=1", "'mae' is not a metric of classification"),
        ("model.loss=capped_mse", "unknown for classification"),
        ("epochs", "write it as KEY=VALUE"),
    ],
)
def test_a_fault_is_explained(load, override, message):
    with pytest.raises(InputError, match=message):
        load(MINIMAL, override)


def test_a_key_given_twice_is_refused(load):
    with pytest.raises(InputError, match="duplicate key"):
        load(MINIMAL + "  label: 1\n")


@pytest.mark.parametrize(
    ("arguments", "unloaded"),
    [
        (["--help"], "numpy"),
        (["run", "absent.yaml"], "numpy"),
        (["check", "config.yaml"], "tensorflow"),
    ],
)
def test_quick_commands_load_no_slow_library(tmp_path, arguments, unloaded):
    write_csv(tmp_path / "days.csv", *two_kinds(20))
    write_config(tmp_path)
    command = [sys.executable, "-X", "importtime", "-m", "densepack_pipelines", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == (2 if "run" in arguments else 0)
    assert "typer" in modules and unloaded not in modules


def test_nested_aliases_are_refused_without_being_written_out(load):
    levels = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    with pytest.raises(InputError, match="once its aliases are written out"):
        load("\n".join(["a0: &a0 [x]", *levels, MINIMAL]))


def test_the_version_flag(cli):
    lines = cli("--version").ok().out.splitlines()
    assert [line.split()[0] for line in lines] == ["densepack", "TFX", "TensorFlow"]
