import pytest
from hypothesis import given
from hypothesis import strategies as st

from densepack import InputError, PackSpec
from densepack.core.names import compress, describe, expand


@pytest.mark.parametrize(
    ("declared", "names"),
    [
        (["9..11"], ("9", "10", "11")),
        (["t008..t010", "x"], ("t008", "t009", "t010", "x")),
        (["f3m..f1m"], ("f3m", "f2m", "f1m")),
        (["etc..."], ("etc...",)),
    ],
)
def test_ranges_expand_in_order(declared, names):
    assert expand(declared) == names


@given(st.lists(st.from_regex(r"[at]?[019]{1,3}x?", fullmatch=True), unique=True))
def test_compressing_loses_nothing(names):
    assert list(expand(compress(names))) == names


def test_neighbours_are_described_as_a_range():
    assert describe(["3", *map(str, range(100, 121))]) == "3, 100..120"


def test_a_range_past_the_limit_is_refused_without_being_expanded():
    with pytest.raises(InputError, match="more than 25,000 columns"):
        expand(["1..999999999"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": "1..288", "shape": (24, 13)}, "312 slots for 288 columns"),
        ({"columns": ["1..5", "3"]}, "named twice: 3"),
        ({"columns": "a1..b5"}, "must differ only in a number"),
        ({"channels": {"a": "a1..a4", "b": "b1..b3"}}, "equally long"),
        ({"channels": {"a": "a1..a4", "b": "b1..b4"}, "shape": (2, 4)}, "must end in 2"),
        ({"columns": "1..4", "fil": "mean"}, "did you mean 'fill'"),
        ({}, "give either columns"),
    ],
)
def test_a_wrong_spec_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        PackSpec(**settings)
