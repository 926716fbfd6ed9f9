"""Streams the data that a config names through the filling."""

from collections.abc import Iterator

from densepack.artifacts.workspace import Workspace
from densepack.core import parallel
from densepack.core.errors import InputError
from densepack.core.parallel import SumOver
from densepack.filling import series, tables
from densepack.filling.base import Tally
from densepack.job.requested import Settings
from densepack.reading.formats.base import Table
from densepack.tasks.base import Columns


class Filling:
    """Making one reads the data once, so that a wrong file is refused before anything is written.

    Attributes:
        tally: What was filled, and how well. It is set once all the lines have been given.
    """

    def __init__(
        self,
        settings: Settings,
        scratch: str,
        sum_over: SumOver | None = None,
        frame: Table | None = None,
        broken: bool = False,
    ) -> None:
        """With `sum_over`, a Beam runner's workers fill. A `frame` takes the place of the files."""
        paths: dict[str, str | Table] = {"path": frame} if frame else {**settings.data.paths}
        workspace = Workspace(scratch, sum_over or parallel.in_a_loop)
        if settings.data.series:
            self._plan = series.plan(settings, paths, workspace, broken)
        elif broken:
            raise InputError("--broken is for readings in time, and this data is a table")
        else:
            self._plan = tables.plan(settings, paths, workspace)
        self._scratch = scratch
        self._sum_over = sum_over
        self.warnings = self._plan.warnings
        self.notes = self._plan.notes
        self.tally = Tally()

    def columns(self) -> Iterator[Columns]:
        """Yields the output's columns, some lines at a time."""
        plan = self._plan
        self.tally = yield from parallel.streamed(
            plan.filler, plan.parts, self._scratch, self._sum_over
        )
