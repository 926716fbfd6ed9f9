"""Where the public data sets lie, and what others have published on them."""

from pathlib import Path

DATA = Path(__file__).parents[2] / "shared" / "data"
TRAFFIC = ("DodgerLoopDay", "DodgerLoopGame", "DodgerLoopWeekend", "Chinatown")
SHAPES = ("ArrowHead", "Trace", "SonyAIBORobotSurface1", "SyntheticControl")
SHAPES_KEPT_ASIDE = ("Lightning7", "ToeSegmentation1")  # No part of the design has seen these.
