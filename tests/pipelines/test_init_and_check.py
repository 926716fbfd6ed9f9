import numpy as np
import pytest

from densepack_pipelines import demo_data, load_config
from support.tables import REPOSITORY, real, two_kinds, write_config, write_csv


def proposed(cli, tmp_path, data, *options):
    cli("init", data, "-o", tmp_path / "new.yaml", *options).ok()
    cli("check", tmp_path / "new.yaml").ok()
    return load_config(tmp_path / "new.yaml")


def test_init_leaves_dates_out_and_finds_the_label(cli, tmp_path):
    demo_data.write(tmp_path)
    config = proposed(cli, tmp_path, tmp_path / "synthetic_days.csv")
    assert (config.data.label, config.data.columns, config.data.id) == (
        ("kind",),
        ("1..288",),
        "date",
    )
    assert cli("init", tmp_path / "synthetic_days.csv", "-o", tmp_path / "new.yaml").status == 2


def test_init_tells_a_header_of_digits_and_a_regression(cli, tmp_path):
    values = two_kinds(50)[1]
    config = proposed(cli, tmp_path, write_csv(tmp_path / "days.csv", np.arange(50) / 7, values))
    assert (config.data.label, config.data.columns, config.model.task) == (
        ("0",),
        ("1..12",),
        "regression",
    )


@pytest.mark.parametrize("header", ["class,400.5,402.5,407,409", "kind,0,5,10,15"])
def test_init_tells_a_header_of_wavelengths_or_minutes(cli, tmp_path, header):
    labels, values = two_kinds(30, 4)
    data = write_csv(
        tmp_path / "a.csv", np.array(["up", "down"])[labels], values, header.split(",")
    )
    config = proposed(cli, tmp_path, data)
    assert ",".join(config.data.labels + config.data.names) == header


def test_init_reads_tfrecords(cli, tmp_path):
    config = proposed(cli, tmp_path, REPOSITORY / "tests/data/days.tfrecord.gz")
    assert (config.data.label, config.data.columns) == (("0",), ("1..12",))


@pytest.mark.parametrize(
    ("name", "options", "columns"),
    [
        ("arrhythmia/arrhythmia.data", ["--label", "279"], "0..278"),
        ("ucr/DodgerLoopDay_TRAIN.tsv", [], "1..288"),
        ("ucr/Chinatown_TEST.tsv", [], "1..24"),
    ],
)
def test_init_on_real_files(cli, tmp_path, name, options, columns):
    config = proposed(cli, tmp_path, real(name), *options)
    assert (config.data.columns, config.model.task) == ((columns,), "classification")


def test_init_asks_about_a_header_of_sensor_ids(cli, tmp_path):
    speeds = real("los_loop/los_speed.csv")
    result = cli("init", speeds, "-o", tmp_path / "new.yaml")
    assert result.status == 2 and "data.header" in result.err
    config = proposed(cli, tmp_path, speeds, "--header", "true")
    assert (config.data.label, len(config.data.names)) == (("773869",), 206)


def test_check_reports_everything_together(cli, tmp_path):
    lines = ["0,1,2,3", "a,1,,7", "b,x,,7", "a,3,,7", "b,1.2.3,,7", "a,5,,7", "b,3,,7"]
    (tmp_path / "days.csv").write_text("\n".join(lines))
    result = cli("check", write_config(tmp_path, data={"columns": "1..3", "split": "order"}))
    assert result.status == 2
    assert "6 (4 train, 2 eval)" in result.out and "a (3), b (3)" in result.out
    assert "Gaps:    8 (44.44%); most in column 2 (6)" in result.out
    for finding in "2: blank in every", "3: constant", "line 3, column 1: 'x'", "line 5, column 1":
        assert finding in result.err
