"""The panel: every series on one grid of periods, however the files were laid out."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from densepack.artifacts.windows import WindowSpec
from densepack.core.timeline import Timeline
from densepack.series.axis import Axis
from densepack.series.catalog import Catalog
from densepack.series.covariates import Covariates
from densepack.series.hierarchy import Hierarchy
from densepack.series.span_plan import groups_of
from densepack.series.spans import Span
from densepack.series.stretches import Stretches, overlap
from densepack.settings.data import Data
from densepack.settings.series import Series

PART_CELLS = 1 << 19  # About so many values are in memory at once.
_PARTS_IN_A_SECTION = 4

Reach = tuple[int, int]  # How many periods before and after its own a part needs.


@dataclass(frozen=True)
class PanelPart:
    """Some series over some periods, which a worker loads by itself.

    Spans are cut so that few of them change. Parts are cut to hold whole series where they can.
    """

    number: int
    series: range
    periods: range  # Those that it answers for.
    reach: Reach
    spans: list[Span]
    blank: Stretches  # No series at all, with the panel's columns.
    filled: dict[int, range]  # By series, the periods in which no line means the value `absent`.
    absent: float
    running_totals: np.ndarray | None  # As in `Panel`.

    def load(self) -> Stretches:
        """Returns each series on its grid, over the part's periods and those within reach."""
        wanted = range(self.periods.start - self.reach[0], self.periods.stop + self.reach[1])
        pieces = [span.load(self.series) for span in self.spans]
        if self.running_totals is not None:
            whole = self.blank.spliced(pieces, range(wanted.start - 1, wanted.stop))
            return whole.differenced(self.running_totals)
        filled = {number: overlap(periods, wanted) for number, periods in self.filled.items()}
        filled = {number: periods for number, periods in filled.items() if periods}
        stretches = self.blank.spliced(pieces, wanted, filled)
        return stretches.with_absence(filled, self.absent) if filled else stretches


@dataclass(frozen=True)
class Panel:
    """`loading.read_panel` makes one. Its readings lie in spans, which are loaded part by part."""

    data: Data  # The settings, with all that the files have shown of them.
    spec: WindowSpec  # The windows that those declare.
    axis: Axis
    catalog: Catalog
    loaded: Catalog  # What the spans hold of each series, which may be less.
    spans: list[Span]
    blank: Stretches  # No series at all, with the panel's columns.
    covariates: Covariates | None  # What is known of the future, if anything is.
    of_lines: Catalog  # As the lines give it, before any `aggregate` or `absent`.
    timeline: Timeline  # How many readings the lines give for each period.
    days: Timeline  # How many lines there are on each day.
    at: int | None  # The one origin that is wanted, if there is one.
    running_totals: np.ndarray | None  # [series, values]: which are read as their differences.
    hierarchy: Hierarchy | None = None  # With totals, which then end the catalog.

    @property
    def series(self) -> Series:
        """That section of `data`."""
        assert self.data.series
        return self.data.series

    @property
    def periods(self) -> range:
        """From the first reading of all to the last."""
        return self.catalog.periods

    @property
    def counts(self) -> Counter[str]:
        """How many lines were repeated, or could not be placed."""
        return sum((span.counts for span in self.spans), Counter())

    def with_windows(self, data: Data) -> "Panel":
        """Returns the same readings, for settings that differ in their window."""
        spec = WindowSpec.of(data, self.spec.phase, self.spec.follows_the_clock)
        return replace(self, data=data, spec=spec)

    def parts(self, reach: Reach) -> list[PanelPart]:
        """Returns the parts that have readings, or whose windows reach some."""
        channels = len(self.spec.values)
        length = max(PART_CELLS // channels, 2 * sum(reach), 1)
        lengths = np.array([extent.last_line + 1 - extent.first_line for extent in self.loaded])
        groups = list(groups_of(lengths.clip(1, length) * channels, PART_CELLS))
        return self._cut(reach, length, groups)

    def cross_sections(self, reach: Reach, most_series: int | None = None) -> list[PanelPart]:
        """Like `parts`, but each holds all the series, or so many of them, for a shorter time."""
        numbers = np.arange(len(self.loaded))
        groups = np.array_split(numbers, -(-len(numbers) // (most_series or len(numbers))))
        cells = len(groups[0]) * len(self.spec.values)
        length = max(_PARTS_IN_A_SECTION * PART_CELLS // cells, 2 * sum(reach), 1)
        return self._cut(reach, length, groups, keeps_empty_parts=True)

    def parts_to_predict(self, reach: Reach) -> list[PanelPart]:
        """Forecasts can be made to add up only where all the series are at hand."""
        return self.cross_sections(reach) if self.hierarchy else self.parts(reach)

    def _cut(
        self, reach: Reach, length: int, groups: list[np.ndarray], keeps_empty_parts: bool = False
    ) -> list[PanelPart]:
        absent = self.series.absent
        unit = 1 if self.spec.horizon else self.spec.history  # No day is cut in two.
        length = -(-length // unit) * unit
        firsts = np.array([extent.first_line for extent in self.loaded])
        lasts = np.array([extent.last_line for extent in self.loaded])
        origin = (int(firsts.min()) - reach[1]) // unit * unit

        def starts(first: int, last: int) -> range:
            """Returns where the parts start that reach some periods."""
            lowest = origin + (first - reach[1] - origin) // length * length
            before = reach[0] + (self.running_totals is not None)
            return range(max(origin, lowest), last + before + 1, length)

        group_of = np.repeat(np.arange(len(groups)), list(map(len, groups)))
        spans = defaultdict[tuple[int, int], list[Span]](list)
        for span in self.spans:
            for group in np.unique(group_of[span.series]).tolist():
                first = max(span.periods[0], int(firsts[groups[group]].min()))
                last = min(span.periods[-1], int(lasts[groups[group]].max()))
                for start in starts(first, last):
                    spans[group, start].append(span)
        for group, own in enumerate(groups if keeps_empty_parts else ()):
            for start in starts(int(firsts[own].min()), int(lasts[own].max())):
                spans.setdefault((group, start), [])
        filled = defaultdict[tuple[int, int], dict[int, range]](dict)
        for number, extent in enumerate(self.loaded if absent is not None else ()):
            for start in starts(extent.first, extent.last) if extent.length else ():
                filled[int(group_of[number]), start][number] = range(extent.first, extent.last + 1)
        return [
            PanelPart(
                number=number,
                series=range(groups[group][0], groups[group][-1] + 1),
                periods=range(start, start + length),
                reach=reach,
                spans=spans[group, start],
                blank=self.blank,
                filled=filled[group, start],
                absent=absent or 0,
                running_totals=self.running_totals,
            )
            for number, (group, start) in enumerate(sorted({*spans, *filled}))
        ]
