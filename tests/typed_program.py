"""A user's program that mypy must accept. `make lint` checks it beside the source."""

import densepack

SPECS: list[densepack.PackSpec] = [
    densepack.PackSpec(columns="1..288"),
    densepack.PackSpec(channels={"speed": "s1..s4", "flow": ["f1..f4"]}, shape=[4, 2], fill=0),
]
SETTINGS = densepack.Settings(data={"label": "kind", "columns": "1..288"})
