import json

import pytest

from densepack import InputError, Settings

TABLE = {"label": "kind", "columns": "1..12"}
SERIES = {
    "series": {"time": "t", "values": ["speed", "flow"]},
    "window": {"history": 4, "horizon": 2},
}


@pytest.mark.parametrize(
    "sections",
    [
        {"data": TABLE},
        {"data": {"label": "kind", "channels": {"speed": "s1..s4", "flow": "f1..f4"}}},
        {"data": TABLE | {"features": {"z": "category", "a": "number"}, "id": ["z", "day"]}},
        {
            "data": TABLE,
            "model": {"hidden": 8, "tune": {"space": {"learning_rate": {"min": 1e-4, "max": 1}}}},
        },
        {"data": SERIES, "model": {"quantiles": [0.9, 0.1]}, "gate": {"mae": {"max": 2}}},
    ],
)
def test_settings_mean_the_same_after_json_with_sorted_keys(sections):
    settings = Settings(**sections)
    for stored in (
        json.dumps(settings.custom_config(), sort_keys=True),
        json.dumps(settings.as_config()),
    ):
        again = Settings.of(json.loads(stored))
        assert again.model_dump() == settings.model_dump()
        assert again.spec.names == settings.spec.names
        assert list(again.data.side_features) == list(settings.data.side_features)


def test_a_default_that_is_spelled_out_changes_nothing():
    spelled = Settings(data=TABLE, model={"loss": "Cross_Entropy", "task": "classification"})
    assert spelled.custom_config() == Settings(data=TABLE).custom_config()
    assert spelled.model.architecture == "rocket"


def test_the_first_model_key_does_not_reach_the_steps_before_training():
    bare, more = Settings(data=TABLE), Settings(data=TABLE, model={"seed": 1})
    assert more.custom_config("pack") == bare.custom_config("pack")


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"data": TABLE, "pack": {"scale": 3}}, "pack.scale: should be 'z_score'"),
        ({"data": "days.csv"}, "data: should be a section"),
        ({"data": TABLE | {"features": {"3": "number"}}}, "also a reading"),
        (
            {"data": TABLE | {"features": {"a": "category"}}, "model": {"tflite": True}},
            "TFLite has no",
        ),
        ({"data": SERIES | {"split": "hash"}}, "any other split would leak"),
        ({"data": SERIES | {"label": "rain"}}, "rain is not one"),
        ({"data": TABLE, "model": {"task": "forecast"}}, "needs data.series"),
        ({"data": TABLE, "gate": {"auc": {"min": 0.5, "slices": True}}}, "needs evaluation.slices"),
    ],
)
def test_a_wrong_setting_is_an_input_error(sections, message):
    with pytest.raises(InputError, match=message):
        Settings(**sections)


def test_a_path_is_refused_and_a_misspelt_section_is_pointed_out():
    with pytest.raises(InputError, match="load_config"):
        Settings.of("config.yaml")
    with pytest.warns(UserWarning, match="'modle' is ignored; did you mean 'model'") as caught:
        Settings.of({"data": TABLE, "modle": {}, "name": "n", "root": "r", "code": "c"})
    assert len(caught) == 1
