import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from densepack import PackSpec
from densepack.packing import quartiles
from support import reference
from support.fitting import FILLS, SCALES, apply, fit

NAN = np.nan
PERS = ["column", "channel", "row"]


def test_linear_fill_stays_in_its_channel_and_falls_back_to_the_means():
    spec = PackSpec(channels={"a": "a1..a6", "b": "b1..b6"}, fill="linear", scale="none")
    row = [NAN, 10, NAN, NAN, 40, NAN, *[NAN] * 6]
    found = apply(fit(spec, [np.arange(12)]), [row])
    assert_allclose(found[0].T, [[10, 10, 20, 30, 40, 40], [6, 7, 8, 9, 10, 11]])


def test_a_constant_column_is_only_centred():
    layout = fit(PackSpec(columns="a"), [[0.1]] * 3001, batch=7)
    assert apply(layout, [[0.1]]) == 0
    assert_allclose(apply(layout, [[1.1]]), 1, atol=1e-6)


def test_missing_values_are_gaps_in_the_fit_and_after_it():
    layout = fit(PackSpec(columns="a", missing=[-1]), [[-1], [10], [30]])
    assert_array_equal(apply(layout, [[-1], [30]]), [[0], [1]])


@pytest.mark.parametrize(("fill", "scale"), list(itertools.product(FILLS, SCALES)))
def test_a_column_never_observed_keeps_its_slot(fill, scale):
    layout = fit(PackSpec(columns="1..2", fill=fill, scale=scale), [[1, NAN], [3, NAN]])
    found = apply(layout, [[2, 50], [2, NAN]])
    assert found.shape == (2, 2) and np.isfinite(found).all()
    assert found[0, 1] == (50 if scale == "none" else 0)


def test_a_column_that_starts_late_has_the_statistics_of_its_readings():
    values = np.concatenate([np.full(2500, NAN), np.arange(500)])[:, None]
    (column,) = fit(PackSpec(columns="a"), values, batch=100).columns
    assert (column.observed, column.missing) == (500, 2500)
    assert (column.mean, column.std) == pytest.approx((249.5, ((500**2 - 1) / 12) ** 0.5))


@pytest.mark.parametrize(("batch", "shards"), [(1, 1), (7, 3), (5000, 1)])
def test_large_values_keep_float64_accuracy(batch, shards):
    values = np.float32(
        np.random.default_rng(0).normal([1e6, 9e8, 1e20], [1, 1e3, 1e19], (3001, 3))
    )
    layout, exact = fit(PackSpec(columns="1..3"), values, batch, shards), values.astype(float)
    assert_allclose([c.mean for c in layout.columns], exact.mean(axis=0), rtol=1e-12)
    assert_allclose([c.std for c in layout.columns], exact.std(axis=0), rtol=1e-9)
    assert_allclose(
        apply(layout, values), (exact - exact.mean(axis=0)) / exact.std(axis=0), atol=1e-6
    )


@pytest.mark.parametrize("per", PERS)
def test_the_ends_of_float32_give_finite_output(per):
    values = [[3.4e38, -3.4e38, NAN, 1e-30], [-3.4e38, NAN, 3.4e38, 0], [np.inf] * 4]
    for fill, scale in itertools.product(FILLS, SCALES):
        layout = fit(PackSpec(columns="1..4", fill=fill, scale=scale, per=per), values)
        assert np.isfinite(apply(layout, [*values, [0, 0, 0, 3.4e38]])).all(), (fill, scale)


@settings(max_examples=300)
@given(
    size=st.tuples(st.integers(1, 30), st.integers(1, 3), st.integers(1, 4), st.integers(1, 2)),
    options=st.fixed_dictionaries(
        {
            "fill": st.sampled_from(FILLS),
            "scale": st.sampled_from(SCALES),
            "per": st.sampled_from(PERS),
        }
    ),
    gaps=st.sampled_from([0, 0.2, 0.8]),
    offset=st.sampled_from([0, 1e3, 9e8]),
    batch=st.integers(1, 9),
    seed=st.integers(0, 999),
)
def test_any_table_matches_numpy_in_any_order(size, options, gaps, offset, batch, seed):
    rows, height, width, depth = size
    rng, length = np.random.default_rng(seed), height * width
    values = offset + rng.integers(-5, 6, (rows + 3, length * depth)) * (
        128 if offset > 1e6 else 0.37
    )
    values[rng.random(values.shape) < gaps] = NAN
    channels = {name: f"{name}1..{name}{length}" for name in "ab"[:depth]}
    spec = PackSpec(channels=channels, shape=(height, width, depth), **options)
    found = apply(fit(spec, rng.permutation(values[:rows]), batch, shards=2), values)
    assert found.shape == (rows + 3, height, width, depth)
    expected = reference.packed(values[:rows], values, channels=depth, **options)
    assert_allclose(found.reshape(expected.shape), expected, rtol=1e-5, atol=1e-5)


def test_sketched_quartiles_are_within_a_thousandth_in_rank(monkeypatch):
    monkeypatch.setattr(quartiles, "_EXACT_CELLS", 1000)
    values = np.float32(np.random.default_rng(0).lognormal(size=(200_000, 2)))
    values[:, 1] = NAN
    live, dead = fit(PackSpec(columns="1..2", scale="robust"), values, 3001, shards=3).quartiles
    assert_allclose([(values[:, 0] <= q).mean() for q in live], [0.25, 0.5, 0.75], atol=1e-3)
    assert dead == (0, 0, 0)
