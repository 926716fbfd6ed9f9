"""Totals as series of their own, and the reconciliation of their forecasts."""

import numpy as np
import pytest

from densepack import InputError, Settings
from densepack.series.hierarchy import Hierarchy
from densepack.series.reconciliation import minimum_trace
from densepack.settings.series import Series
from support.series import cut, grid, in_small_pieces

SHOPS = {"time": "day", "key": "shop", "static": "town", "values": "value"}
BY_TOWN = SHOPS | {"totals": [[], "Town"]}
SALES = """day,shop,town,value
2024-01-01,a,Ely,1
2024-01-02,a,Ely,2
2024-01-03,a,Ely,3
2024-01-04,a,Ely,4
2024-01-01,b,Ely,10
2024-01-02,b,Ely,
2024-01-04,b,Ely,40
2024-01-02,c,Rye,200
2024-01-03,c,Rye,300
2024-01-04,c,Rye,400
"""


@pytest.mark.parametrize("cells", [2, 1 << 19])
@pytest.mark.parametrize(
    ("keys", "ely", "everything"),
    [
        ({}, [11, -1, -1, 44], [-1, -1, -1, 444]),
        ({"absent": 0}, [11, -1, 3, 44], [11, -1, 303, 444]),
    ],
)
def test_a_total_is_a_gap_where_a_part_is(saved, monkeypatch, cells, keys, ely, everything):
    in_small_pieces(monkeypatch, cells)
    readings = grid(saved(SALES), BY_TOWN | keys).readings.sort_index().fillna(-1)
    assert readings["(all)/Ely"].tolist() == ely
    assert readings["(all)/(all)"].tolist() == everything
    assert readings["(all)/Rye"].tolist() == [-1, 200, 300, 400]


def test_a_total_has_the_mean_of_a_known_number_and_the_text_that_its_parts_share(saved):
    lines = [
        f"2024-01-0{day},{shop},{day},{price},{sky}"
        for day in range(1, 7)
        for shop, price, sky in [("a", 1, "sun"), ("b", 4, "sun" if day % 2 else "fog")]
    ]
    series = {"time": "day", "key": "shop", "values": "value", "known": ["price", "sky"]}
    path = saved("\n".join(["day,shop,value,price,sky", *lines]))
    rows = cut(path, series | {"totals": [[]]}, history=2, horizon=1, at="2024-01-06").eval
    (total,) = rows.values[rows.columns["shop"] == "(all)"]
    assert total.reshape(4, 2).tolist() == [[8, 10], [2.5, 2.5], [0, 0], [1, 0]]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("2024-01-05,c,Ely,5", "the static column town is both 'Ely' and 'Rye' in the series c"),
        ("2024-01-04,(all),Ely,44", "would be counted twice"),
    ],
)
def test_data_that_cannot_be_summed_is_refused(saved, more, message):
    with pytest.raises(InputError, match=message):
        grid(saved(SALES + more), BY_TOWN)


@pytest.mark.parametrize(
    ("series", "model", "message"),
    [
        ({"totals": [["county"]]}, {}, "county is neither in key nor in static"),
        ({"totals": [["shop"]]}, {}, "no level that sums over a key"),
        ({"static": "shop"}, {}, "also a key"),
        ({"absent": 1}, {}, "absent can only be 0"),
        ({}, {"bounds": [0, 100]}, "bounds can only be"),
    ],
)
def test_settings_that_cannot_be_summed_are_refused(series, model, message):
    data = {"path": "x.csv", "series": BY_TOWN | series, "window": {"history": 2, "horizon": 1}}
    with pytest.raises(InputError, match=message):
        Settings(data=data, model=model)


def crossed(parts):
    series = Series(time="t", values="v", key=["x", "y"], totals=[[], ["x"], ["y"]])
    return Hierarchy.of(series, parts)


# These are the results of hierarchicalforecast 1.5.3's MinTrace, with wls_var and with wls_struct.
@pytest.mark.parametrize(
    ("variances", "expected"),
    [
        (
            [1, 4, 4, 9, 25, 4, 16, 9, 9],
            [
                [10.19919, 11.89286],
                [18.88778, 19.95989],
                [32.32138, 26.14796],
                [40.92795, 43.95693],
            ],
        ),
        (
            [1, 1, 1, 1, 4, 2, 2, 2, 2],
            [[10.875, 11.375], [19.125, 19.625], [32.625, 25.875], [40.875, 44.125]],
        ),
    ],
)
def test_the_reconciliation_is_that_of_hierarchicalforecast(variances, expected):
    hierarchy = crossed([("a", "p"), ("a", "q"), ("b", "p"), ("b", "q")])
    parts = [[10, 12], [20, 19], [30, 28], [40, 45]]
    totals = [[110, 95], [28, 33], [75, 69], [44, 37], [57, 66]]
    found = minimum_trace(hierarchy, np.array(parts + totals, float), np.array(variances, float))
    assert found == pytest.approx(np.array(expected), abs=1e-4)


def test_ten_thousand_parts_share_the_excess_of_their_total():
    hierarchy = crossed([(str(x), str(y)) for x in range(2500) for y in range(4)])
    forecasts = np.r_[np.ones(10_000), 20_001, np.zeros(2504)][:, None]
    variances = np.r_[np.ones(10_001), np.full(2504, np.inf)]
    assert minimum_trace(hierarchy, forecasts, variances) == pytest.approx(2)
