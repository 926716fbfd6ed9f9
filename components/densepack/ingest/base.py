"""What the ingest of a table and the ingest of series have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from densepack.artifacts.examples import Rows
from densepack.artifacts.ingest import SPLITS, DateStyle, IngestRecord
from densepack.core.names import fold
from densepack.core.parallel import SumOver
from densepack.ingest import advice
from densepack.ingest.profile import DataProfile
from densepack.job.resolved import Job
from densepack.reading.context import kinds_of_kept
from densepack.reading.dataset import Dataset
from densepack.settings.data import PATH_KEYS, FeatureKind

# Takes the name of a split, a name for a file that is the same on every try, and the rows.
Sink = Callable[[str, str, Rows], None]


class Ingest(ABC):
    """Opening the data decides how it is read, and refuses what is plainly wrong.

    Attributes:
        job: The settings, with all that depends on the files spelled out.
    """

    job: Job
    dataset: Dataset
    dates: dict[str, DateStyle]

    def __init__(self, job: Job, keep: Sequence[str], sum_over: SumOver) -> None:
        self.job, self._keep, self._sum_over = job, keep, sum_over
        self.warnings, self.notes = list[str](), list[str]()

    @abstractmethod
    def run(self, sink: Sink | None) -> DataProfile:
        """Reads all the data, and gives it to `sink`."""

    def describe(self, profile: DataProfile) -> list[str]:
        """Returns lines for `densepack check` on what is particular to this kind of data."""
        return []

    def record(self, profile: DataProfile) -> IngestRecord:
        """Returns what is kept of the reading."""
        data, (warnings, notes) = self.job.data, advice.counted(profile.counts)
        without_paths = data.changed(**dict.fromkeys(PATH_KEYS))
        flat = profile.counts["flat rows"]
        flat_names = [name or self._place(row) for row, name in profile.flat_rows]
        if 0 < flat < sum(profile.rows.values()) / 2:
            warnings.append(advice.on_flat_rows(flat, flat_names))
        return IngestRecord(
            rows=profile.rows,
            unlabelled=profile.counts["unlabelled"],
            classes={split: dict(profile.classes_in(split)) for split in SPLITS},
            warnings=self.warnings + warnings + advice.warnings(profile, self.job),
            notes=self.dataset.notes + self.notes + notes,
            flat_rows=flat,
            flat_row_names=flat_names,
            range_rows=[profile.counts["range", part.number] for part in self.dataset.ranges],
            paths=data.paths,
            id=data.id,
            gap_words=data.gap_words,
            file_format=data.file_format,
            positions=self.dataset.positions,
            text_form=self.dataset.form,
            dates=self.dates,
            data=without_paths,
            distinct={name: len(values) for name, values in profile.distinct.items()},
        )

    def _place(self, row: int) -> str:
        return self.dataset.place(row).rpartition("/")[2]

    def _kinds(self) -> dict[str, FeatureKind]:
        """Returns how the ids, the side features, the slices and the kept columns are read."""
        data = self.job.data
        kinds: dict[str, FeatureKind] = dict.fromkeys(
            (*data.ids, *self.job.slice_columns.values()), "category"
        )
        kinds |= data.side_features
        taken = set(map(fold, (*kinds, *data.labels)))
        kept = [name for name in self._keep if fold(name) not in taken]
        return kinds | kinds_of_kept(kept, data, next(iter(data.paths.values())))
