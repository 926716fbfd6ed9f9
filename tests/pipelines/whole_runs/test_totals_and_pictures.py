"""One forecast with totals, through every command that gives or draws its forecasts."""

import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver.support.select import Select

import densepack
from densepack.serving import forecast_request
from densepack.serving.pushed import PushedModel
from support import browser
from support.commands import read_json
from support.series import in_small_pieces

pytestmark = [pytest.mark.pipeline, pytest.mark.filterwarnings("ignore")]
SCRIPT = "<script>alert(1)</script>"
TOWNS = {"a": "Ely", "b": "Ely", SCRIPT: "Rye", "d": "Rye"}
KEYS = ["shop", "town", "origin", "time"]


def sales():
    rng, quarters = np.random.default_rng(0), pd.date_range("2000-01-01", periods=80, freq="QS")
    season = np.resize([5, 0, -3, 1], 80)
    return pd.concat(
        pd.DataFrame(
            {"day": quarters.astype(str), "shop": shop, "town": town}
            | {"sold": size * (20 + season + rng.normal(size=80))}
        )
        for size, (shop, town) in enumerate(TOWNS.items(), 1)
    ).reset_index(drop=True)


SALES = sales()


@pytest.fixture
def shops(snapshot, cli):
    def first_run(folder):
        SALES.to_csv(path := folder / "sales.csv", index=False)
        series = {"time": "day", "key": "shop", "static": "town", "values": "sold"}
        data = {"path": path.name, "series": series | {"totals": [[], ["town"]]}}
        data |= {"window": {"history": 12, "horizon": 4}, "split": {"at": "2015-01-01"}}
        model = {"architecture": "mlp", "epochs": 30, "quantiles": [0.1, 0.9]}
        sections = {"root": "root", "data": data, "model": model, "gate": "none"}
        (config := folder / "config.yaml").write_text(json.dumps(sections))
        said = cli("run", config).ok().err
        return SimpleNamespace(root=folder / "root", path=path, said=said)

    return snapshot.restored(first_run)


def by_series(lines, column="prediction"):
    return lines.pivot(index=["origin", "time"], columns=["shop", "town"], values=column)


def test_the_forecasts_add_up_and_the_evaluator_judges_those(shops, monkeypatch):
    in_small_pieces(monkeypatch, 16)
    lines = densepack.load(shops.root).predict(SALES, start="2015-01-01")
    table = by_series(lines)
    assert table.shape == (17 * 4, 7)
    for town, own in {"Ely": ["a", "b"], "Rye": [SCRIPT, "d"], "(all)": list(TOWNS)}.items():
        assert table["(all)", town].tolist() == pytest.approx(table[own].sum(axis=1), rel=1e-12)
    widths = by_series(lines.assign(width=lines.q90 - lines.q10), "width")
    assert (widths["(all)", "(all)"] < widths[list(TOWNS)].sum(axis=1)).mean() > 0.9

    judged = by_series(pd.read_parquet(shops.root / "eval_predictions.parquet"))
    pd.testing.assert_frame_equal(judged, table, check_like=True, rtol=1e-5)
    levels = read_json(shops.root / "summary.json")["slices"]["level"]
    assert {name: own["rows"] for name, own in levels.items()} == {
        "(all)": 17,
        "town": 34,
        "shop, town": 68,
    }
    errors = (table - by_series(lines, "actual")).abs()
    assert levels["(all)"]["mae"] == pytest.approx(errors["(all)", "(all)"].mean(), rel=1e-4)
    assert "3 totals are forecast too" in shops.said and "mse" in shops.said


def test_every_way_in_gives_the_same_forecasts(shops, cli):
    loaded = densepack.load(shops.root).predict(SALES)
    written = pd.DataFrame(cli("predict", shops.root, shops.path).rows)
    request = {"readings": SALES.to_dict("records")}
    served = pd.DataFrame(
        forecast_request.answer(PushedModel(str(shops.root)), request)["forecasts"]
    )
    for other in written, served:
        assert other[KEYS].equals(loaded[KEYS])
        assert other.prediction.astype(float).tolist() == pytest.approx(loaded.prediction.tolist())
    watched = json.loads(cli("monitor", shops.root, shops.path, "--json").out)
    judged = pd.read_parquet(shops.root / "eval_predictions.parquet")
    expected = judged.error[judged.time.str.startswith("2017-01")].mean()
    assert watched["by_day"]["2017-01-01"]["mae"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("kept", "warning"),
    [
        (SALES.shop != "a", "lacks 1 of training's series, so their totals are left out: a/Ely"),
        ((SALES.shop != "a") | (SALES.day < "2010"), "2 forecasts of totals are blank"),
    ],
)
def test_a_total_that_lacks_a_part_has_no_forecast(shops, kept, warning):
    with pytest.warns(UserWarning, match=warning):
        lines = densepack.load(shops.root).predict(SALES[kept]).dropna()
    assert set(lines[lines.shop == "(all)"].town) == {"Rye"}
    assert set(lines.shop) == {"(all)", "b", SCRIPT, "d"}


def test_a_part_that_is_late_is_still_forecast_with_the_others(shops):
    table = by_series(densepack.load(shops.root).predict(SALES.drop(index=79)))
    assert table.shape == (4, 7)
    assert table["(all)", "Ely"].tolist() == pytest.approx(table[["a", "b"]].sum(axis=1))


def test_a_picture_shows_the_history_the_forecast_and_what_came_later(shops):
    model = densepack.load(shops.root)
    first, second = model.plot(SALES, ["B", "Ely"], at="2017-10-01").axes
    assert [axes.get_title("left") for axes in (first, second)] == ["b/Ely", "(all)/Ely"]
    readings, forecast = first.lines
    own = SALES[(SALES.shop == "b") & SALES.day.between("2015", "2019")]
    assert readings.get_ydata() == pytest.approx(own.sold.to_numpy())
    assert list(pd.to_datetime(readings.get_xdata()).astype(str)) == list(own.day)
    expected = model.predict(SALES, at="2017-10-01").query("shop == 'b'")
    assert forecast.get_ydata()[:4] == pytest.approx(expected.prediction.to_numpy())
    heights = first.collections[0].get_paths()[0].vertices[:, 1]
    assert (heights.min(), heights.max()) == pytest.approx((expected.q10.min(), expected.q90.max()))


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("SVG", b"<?xml"), ("pdf", b"%PDF")]
)
def test_plot_writes_the_form_that_the_name_asks_for(shops, cli, tmp_path, kind, start):
    cli("plot", shops.root, shops.path, "--series", SCRIPT, "--out", tmp_path / f"a.{kind}").ok()
    content = (tmp_path / f"a.{kind}").read_bytes()
    assert content.startswith(start) and b"<script>" not in content


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--series=z", "--out=a.png"], "no forecast series matches 'z'"), (["--out=a.csv"], ".png")],
)
def test_plot_refuses_what_it_cannot_draw(shops, cli, flags, message):
    result = cli("plot", shops.root, shops.path, *flags)
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize("name", ["report.html", "monitor.html"])
def test_a_person_picks_a_series_on_each_page(shops, cli, name):
    cli("monitor", shops.root, shops.path)

    def shown():
        pictures = page.find_elements("css selector", ".picker img")
        return [picture.get_attribute("alt") for picture in pictures if picture.is_displayed()]

    with browser.opened(shops.root / name) as page:
        picker = Select(page.find_element("tag name", "select"))
        assert len(picker.options) == 7
        assert shown() == [f"Forecast against actual: {picker.options[0].text}"]
        for series in "a/Ely", f'"{SCRIPT}"/Rye':
            next(option for option in picker.options if option.text == series).click()
            assert shown() == [f"Forecast against actual: {series}"]
        assert not page.find_elements("tag name", "script")
        text = page.find_element("tag name", "body").text
    assert ("By quarter" if name == "monitor.html" else "The candidates") in text
