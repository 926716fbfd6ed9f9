"""Where the public data sets lie."""

from pathlib import Path

DATA = Path(__file__).parents[2] / "shared" / "data"
UCR = {"DodgerLoopDay": 288, "DodgerLoopGame": 288, "DodgerLoopWeekend": 288, "Chinatown": 24}
