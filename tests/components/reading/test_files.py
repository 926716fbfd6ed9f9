"""Files as people save them."""

import csv
import gc
import gzip
import io

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from densepack import InputError
from densepack.artifacts.ingest import Positions
from densepack.reading.dataset import Dataset
from densepack.reading.formats import delimited, parquet
from densepack.reading.request import Request
from densepack.reading.text import blocks, joined
from densepack.settings.format import Format
from support.ingesting import table
from support.tables import REPOSITORY, real, two_kinds

NAN = np.nan
NAMES = ("t1", "t2", "t3")
CLEAN = "kind,t1,t2,t3\nup,1.5,,3\ndown,4,5.25,-6\n"
VALUES = [[1.5, NAN, 3], [4, 5.25, -6]]


def ranges(path, request):
    return Dataset({"path": str(path)}, request).ranges


def read(path, numbers=NAMES, texts=("kind",), positions=None, gap_words=(), **form):
    request = Request(
        numbers, texts, gap_words=gap_words, format=Format(**form), positions=positions
    )
    batches = [batch for part in ranges(path, request) for _, batch in part.batches()]
    if problems := [problem for batch in batches for problem in batch.problems]:
        raise InputError("\n".join(problems))
    found = [text for batch in batches for name in texts for text in batch.texts[name].to_pylist()]
    return np.concatenate([batch.numbers for batch in batches]), found


def each_line(change):
    return "".join(f"{change(n, line)}\n" for n, line in enumerate(CLEAN.splitlines()))


FORMS = {
    "clean": CLEAN,
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "all quoted": each_line(lambda _, line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "runs of spaces": "  kind   t1  t2 t3 \n  up    1.5  NA  3\ndown 4   5.25 -6  \n",
    "gzip": gzip.compress(CLEAN.encode()),
    "spaces round cells": CLEAN.replace(",", " , "),
    "letter case": CLEAN.replace("kind,t1", "KIND,T1"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "Traffic, June 2024\n\n" + CLEAN,
    "padded title": "Traffic,,,\n,,,\n" + CLEAN,
    "no final newline": CLEAN.rstrip(),
    "trailing empty columns": CLEAN.replace("\n", ",,\n"),
    "trailing separator on rows": each_line(lambda n, line: line + "," * (n > 0)),
    "pandas' index": each_line(lambda n, line: f"{n - 1 if n else ''},{line}"),
    "notes": each_line(lambda n, line: line + (',"wet,\nslow"' if n else ",note")),
    "stray quote": each_line(lambda n, line: line + [",note", ',5" of rain', ",dry"][n]),
    **{
        f"gap {word}": CLEAN.replace(",,", f",{word},")
        for word in ["NA", "N/A", "null", "NaN", "?", "#N/A"]
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_like_the_clean_file_and_on_the_fast_path(form, saved, monkeypatch):
    monkeypatch.delattr(blocks.TextRange, "_parse_carefully")
    values, kinds = read(saved(FORMS[form]))
    assert_array_equal(values, VALUES)
    assert kinds == ["up", "down"]


def test_rarer_spellings(saved):
    content = 'kind,t1,t2,t3\nup,"1,001.5",nUlL,+3\nkind,t1,t2,t3\ndown,\u00a04,-,\u22126\n'
    assert_array_equal(read(saved(content), gap_words=("-",))[0], [[1001.5, NAN, 3], [4, NAN, -6]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("5.25", "12.3.4"), r"days.csv, line 3, column t2: '12.3.4' is not a number"),
        ("Title\n\n" + CLEAN.replace("1.5", "abc"), r"days.csv, line 4, column t1: 'abc'"),
        (CLEAN.replace("1.5", "1e60"), "line 2, column t1: .* too large for float32"),
        (CLEAN.replace("1.5", "1e400"), "line 2, column t1: .* too large for float32"),
        ("@relation days\n@attribute t1 numeric\n@data\n1\n", "is an ARFF file"),
        (CLEAN + "up,1,2\n", "days.csv, line 4: 3 cells where 4"),
        (CLEAN + "up,1,2,3,4\n", "days.csv, line 4: 5 cells where 4"),
        ('t1,t2,t3,kind\n1,2,3,up\n1,2,3,"up\n4,5,6,down\n', "line 3: a quote is not closed"),
        ("", "days.csv is empty"),
        ("kind,t1,t2,t3\n", "days.csv holds a header and no rows"),
        (CLEAN.replace("t2", "speed"), "has no column t2"),
        (each_line(lambda n, line: line + (",9" if n else ",T2")), "more than one column t2"),
        (gzip.compress(CLEAN.encode() * 9, mtime=0)[:-12], "days.csv: the gzip file is truncated"),
        (CLEAN.encode("utf-16"), "set data.encoding"),
        (CLEAN.encode("utf-16-le"), "set data.encoding"),
        (CLEAN.replace("up", "é").encode("latin-1"), "set data.encoding"),
        (
            "kind;t1;t2;t3\nup;1,234;2;3\n",
            "'1,234' could be a fraction or thousands; set data.decimal",
        ),
        (b"PK\x03\x04" + bytes(40), "is a zip archive but no sound"),
        pytest.param(CLEAN + "9" * 5_000_000, "a line of more than 4,194,304", id="long line"),
    ],
)
def test_a_fault_is_named(content, message, saved):
    with pytest.raises(InputError, match=message):
        read(saved(content))


@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_a_configured_encoding(encoding, saved):
    assert read(saved(CLEAN.replace("up", "é").encode(encoding)), encoding=encoding)[1][0] == "é"


def test_a_header_of_digits_is_told_from_data(saved):
    rows, names = "7,10,20\n8,30,40\n", {"numbers": ("1", "2"), "texts": ("0",)}
    for content in "0,1,2\n" + rows, rows, "Counts\n" + rows:
        values, labels = read(saved(content), **names)
        assert (values.tolist(), labels) == ([[10, 20], [30, 40]], ["7", "8"])
    with pytest.raises(InputError, match=r"set data\.header"):
        read(saved("kind,a,b\n" + rows), **names)
    assert read(saved("kind,a,b\n" + rows), **names, header=True)[1] == ["7", "8"]


def test_a_header_of_numbers_that_a_spreadsheet_reformatted_is_the_header(saved):
    content = ",".join(f"{number}.0" for number in range(5)) + "\n" + "1,5,3,8,2\n" * 3
    assert read(saved(content), tuple("1234"), ("0",))[0].tolist() == [[5, 3, 8, 2]] * 3


@pytest.mark.parametrize("name", ["NaN", "n/a", "inf"])
def test_a_header_of_numbers_that_lost_a_name_is_not_taken_for_data(saved, name):
    content = f"0,1,{name},3,4,5,6\n" + "1,5,3,8,2,9,4\n" * 3
    with pytest.raises(InputError, match=r"set data\.header"):
        read(saved(content), tuple("123456"), ("0",))


def test_a_first_row_with_a_word_for_a_label_is_no_title(saved):
    names, rows = (tuple("123456"), ("0",)), "cat,9,1,8,2,7,3\ndog,4,4,2,9,1,1\n" * 2
    assert read(saved("cat,,,,,,\n" + rows), *names)[1] == ["cat", *["cat", "dog"] * 2]
    with pytest.raises(InputError, match="line 1: 4 cells where 7"):
        read(saved("cat,5,1,7\n" + rows), *names)


def test_a_repeated_header_of_digits_is_dropped_unless_the_data_looks_like_it(saved):
    names, header = (tuple("12345"), ("0",)), "\ufeff0,1,2,3,4,5\n"
    assert read(saved((header + "7,9,1,8,2,7\n" * 4) * 2), *names)[1] == ["7"] * 8
    assert read(saved(header + "0,1,2,3,4,5\n1,1,2,3,4,5\n"), *names)[1] == ["0", "1"]


@pytest.mark.parametrize("row", ["up,60,5,2,3,\n", "up,1,2,\n"])
def test_padding_hides_no_long_or_short_row(saved, row):
    with pytest.raises(InputError, match=r"line 6: \d cells where 4"):
        read(saved("kind,t1,t2,t3,\n" + "up,1,2,3,\n" * 4 + row))


def test_spaces_in_thousands_or_before_a_quote_are_no_separators(saved):
    values, _ = read(saved("0\t1 234.5\t5 678\n1\t2 000.5\t3 000\n"), ("1", "2"), ("0",))
    assert values.tolist() == [[1234.5, 5678], [2000.5, 3000]]
    assert read(saved('t1, t2, t3, kind\n1, 2, 3, "up"\n'))[1] == ["up"]


def test_empty_rows_are_counted_wherever_they_are(saved):
    for odd in "5", "nUlL":
        path = saved(f",,\n9,{odd},4\n,,\n7,3,8\n")
        (piece,) = ranges(path, Request(("0", "1", "2")))
        assert [batch.empty_rows for _, batch in piece.batches()] == [2]


def test_sensor_ids_above_speeds_ask_for_the_header_setting():
    path, names = real("los_loop/los_speed.csv"), tuple(map(str, range(1, 207)))
    with pytest.raises(InputError, match=r"set data\.header"):
        read(path, names, ("0",))
    expected = np.loadtxt(path, delimiter=",", skiprows=1)
    assert_array_equal(read(path, names, ("0",), header=True)[0], expected[:, 1:])
    assert_array_equal(read(path, ("767542", "767541"), ())[0], expected[:, [2, 1]])


def test_a_file_to_predict_with_no_header_is_placed_by_its_width(saved):
    like = {"texts": (), "positions": Positions(width=4, index={"t1": 1, "t2": 2, "t3": 3})}
    assert read(saved("9,5,6,7\n"), **like)[0].tolist() == [[5, 6, 7]]
    assert read(saved("5,6,7\n"), **like)[0].tolist() == [[5, 6, 7]]
    with pytest.raises(InputError, match="no header and 5 columns"):
        read(saved("9,9,5,6,7\n"), **like)
    with pytest.raises(InputError, match="unclear whether it holds the label"):
        read(saved("5,6,7,\n"), **like)


def test_a_folder_is_read_by_name_and_its_other_files_are_skipped(saved, tmp_path):
    saved(CLEAN, "day2.csv")
    saved("t3,kind,t2,t1\n9,flat,8,60\n", "day10.csv")
    (tmp_path / ".ipynb_checkpoints").mkdir()
    for name in "README", "README.md", "notes.txt", "day2.csv.bak", ".ipynb_checkpoints/day2.csv":
        saved("Not data", name)
    for path in tmp_path, tmp_path / "day*.csv":
        assert_array_equal(read(path)[0], [*VALUES, [60, 8, 9]])
    with pytest.raises(InputError, match="no data file at"):
        read(tmp_path / "absent.csv")


def test_parquet_keeps_zeros_and_is_read_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "RANGE_CELLS", 1)
    path = tmp_path / "days.parquet"
    columns = {
        "T1": [0, 1, None],
        "t2": [0.0, None, 2.5],
        "t3": ["0", "NA", "7"],
        "kind": [0, 1, 0],
    }
    pq.write_table(pa.table(columns), path, row_group_size=2)
    assert len(ranges(path, Request(NAMES))) == 2
    values, kinds = read(path)
    assert_array_equal(values, [[0, 0, 0], [1, NAN, NAN], [NAN, 2.5, 7]])
    assert kinds == ["0", "1", "0"]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"days\.parquet: the Parquet file is truncated"):
        read(path)


def test_tfrecords(saved):
    zipped = REPOSITORY / "tests" / "data" / "days.tfrecord.gz"
    plain, names = gzip.decompress(zipped.read_bytes()), tuple(map(str, range(1, 13)))
    labels, expected = two_kinds(60)
    for path in zipped, saved(plain, "days"):
        values, found = read(path, names, ("0",))
        assert_array_equal(values, np.float32(expected))
        assert found == list(map(str, labels))
    with pytest.raises(InputError, match="cut: the TFRecord file is truncated"):
        read(saved(plain[:-9], "cut"), names, ("0",))


def test_tfrecords_may_mix_types_but_not_crowd_a_cell(tmp_path):
    import tensorflow as tf

    from support.training import example

    def written(*cells):
        with tf.io.TFRecordWriter(str(tmp_path / "rows")) as writer:
            for cell in cells:
                writer.write(example({"t1": cell}))
        return tmp_path / "rows"

    assert_array_equal(read(written([60], [60.5], []), ("t1",), ())[0], [[60], [60.5], [NAN]])
    with pytest.raises(InputError, match="record 2, column t1: 2 values in one cell"):
        read(written([1.0], [1.0, 2.0]), ("t1",), ())


@settings(max_examples=150)
@given(
    rows=st.lists(
        st.tuples(
            st.text('ab,;"\n é', max_size=6),
            *[st.none() | st.floats(-1e9, 1e9, width=32).map(lambda x: round(x, 2))] * 3,
        ),
        min_size=1,
        max_size=25,
    ),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    size=st.sampled_from([20, 70, 10_000]),
)
def test_any_table_reads_back_in_any_pieces(
    tmp_path_factory, rows, delimiter, quoting, ending, size
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    writer.writerows([["note", *NAMES, "kind"], *([*row, f"r{n}"] for n, row in enumerate(rows))])
    path = tmp_path_factory.mktemp("table") / "days.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "RANGE_BYTES", size)
        patch.setattr(blocks, "BLOCK_CHARS", size // 2)
        values, kinds = read(path)
    assert_array_equal(values, np.array([row[1:] for row in rows], float))
    assert kinds == [f"r{n}" for n in range(len(rows))]


def test_a_fault_in_a_later_piece_has_its_true_line(saved, monkeypatch):
    monkeypatch.setattr(delimited, "RANGE_BYTES", 100)
    path = saved(CLEAN + "up,1,2,3\n" * 96 + "up,1,x,3\n")
    assert len(ranges(path, Request(NAMES))) > 5
    with pytest.raises(InputError, match="line 100, column t2"):
        read(path)


def test_arrows_threads_get_no_memory_that_python_owns(saved, monkeypatch):
    """One that lets go of such memory while Python exits aborts the process, with status 134."""
    read, owned = pyarrow.csv.read_csv, []

    def watched(content, *options):
        owned.append(pa.total_allocated_bytes() - before >= content.size)
        return read(content, *options)

    gc.collect()
    before = pa.total_allocated_bytes()
    monkeypatch.setattr(pyarrow.csv, "read_csv", watched)
    table(saved("kind,t1,t2\n" + "a,1,2\nb,3,4\n" * 10_000), columns="t1..t2")
    assert owned and all(owned)


def test_small_files_are_read_in_groups_of_a_bounded_size_and_keep_their_names(saved, monkeypatch):
    monkeypatch.setattr(joined, "_MOST_BYTES", len(CLEAN))
    for number in range(5):
        last = saved(CLEAN.replace("-6", "six" if number == 4 else str(number)), f"{number}.csv")
    dataset = Dataset({"path": str(last.parent)}, Request(numbers=NAMES))
    batches = list(dataset.unchecked())
    assert [batch.numbers[1::2, 2].tolist() for batch in batches[:2]] == [[0, 1], [2, 3]]
    assert batches[2].problems[0].startswith(f"{last}, line 3, column t3")
