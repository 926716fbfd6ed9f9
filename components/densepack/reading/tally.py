"""What reading the data found: counts, statistics, faults and things worth a warning."""

import functools
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from pydantic import BaseModel

from densepack import labels
from densepack.columns import describe
from densepack.errors import InputError
from densepack.moments import Moments
from densepack.reading.delimited import TextPiece
from densepack.reading.request import MAX_PROBLEMS, Piece, Positions
from densepack.reading.rows import file_format, gap_words, training_request
from densepack.reading.split import Job, Part, Timeline
from densepack.recipe import Format, Recipe

SPLITS = ("train", "eval")


class Census(BaseModel):
    """What later steps, and `predict`, need to know of the files that were read."""

    rows: dict[str, int]
    unlabelled: int
    classes: dict[str, dict[str, int]]  # by split
    warnings: list[str]
    id: str | None
    gap_words: tuple[str, ...]
    file_format: Format
    positions: Positions | None


@dataclass
class Tally:
    """The findings in some pieces of the data. Tallies add up."""

    moments: dict[str, Moments]  # by split
    rounding: np.ndarray  # see Rows
    low: np.ndarray
    high: np.ndarray
    classes: dict[str, Counter[str]] = field(default_factory=lambda: {s: Counter() for s in SPLITS})
    unlabelled: int = 0
    problems: list[str] = field(default_factory=list)

    @classmethod
    def empty(cls, recipe: Recipe) -> "Tally":
        """The tally of no rows."""
        columns = len(training_request(recipe).numbers)
        unknown = np.full(columns, np.nan)
        return cls({split: Moments.empty(columns) for split in SPLITS}, unknown, unknown, unknown)

    @classmethod
    def of_job(
        cls, job: Job, timeline: Timeline, store: Callable[[int, Part], None] | None = None
    ) -> "Tally":
        """Reads a piece. Its faults are returned, not raised, so that they outlive a worker.

        Args:
            job: The piece.
            timeline: The times of all the pieces, for a split by order or date.
            store: Takes each batch's number and parts. With it, reading ends at the first fault.
        """
        total = empty = cls.empty(job.recipe)
        try:
            for number, (rows, parts) in enumerate(job.divided(timeline)):
                total += cls(
                    empty.moments | {part.split: Moments.of(part.numbers) for part in parts},
                    rows.rounding,
                    *rows.reach,
                    empty.classes | {part.split: _count(part.classes) for part in parts},
                    rows.unlabelled,
                    rows.problems,
                )
                labels.check_count(total.class_count)
                if store:
                    if total.problems:
                        break
                    for part in parts:
                        store(number, part)
        except InputError as error:
            total.problems.append(str(error))
        return total

    def __add__(self, other: "Tally") -> "Tally":
        classes = {split: self.classes[split] + other.classes[split] for split in SPLITS}
        # One class past the limit is enough to refuse the label.
        return Tally(
            moments={split: self.moments[split] + other.moments[split] for split in SPLITS},
            rounding=np.fmax(self.rounding, other.rounding),
            low=np.fmin(self.low, other.low),
            high=np.fmax(self.high, other.high),
            classes={
                s: Counter(dict(c.most_common(labels.MAX_CLASSES + 1))) for s, c in classes.items()
            },
            unlabelled=self.unlabelled + other.unlabelled,
            problems=list(dict.fromkeys(self.problems + other.problems))[:MAX_PROBLEMS],
        )

    @staticmethod
    def total(recipe: Recipe, tallies: Iterable["Tally"]) -> "Tally":
        """Adds up any number of tallies."""
        return functools.reduce(Tally.__add__, tallies, Tally.empty(recipe))

    @property
    def rows(self) -> dict[str, int]:
        """The labelled rows in each split."""
        return {split: moments.rows for split, moments in self.moments.items()}

    @property
    def class_count(self) -> int:
        """The number of classes in both splits together."""
        return len(self.classes["train"].keys() | self.classes["eval"].keys())

    def verify(self, recipe: Recipe) -> None:
        """Raises unless a model can be trained and evaluated on these rows."""
        if self.problems:
            raise InputError("\n".join(self.problems))
        labels.check_count(self.class_count)
        if empty := [split for split, rows in self.rows.items() if not rows]:
            raise InputError(
                f"the {empty[0]} split is empty ({self.rows['train']} train rows, "
                f"{self.rows['eval']} eval rows, {self.unlabelled} with no label); "
                "add rows, or change data.split or data.eval_fraction"
            )
        if recipe.model.task == "classification" and len(self.classes["train"]) < 2:
            raise InputError(
                f"classification needs two classes, but the training rows hold "
                f"{dict(self.classes['train'])} and the eval rows {dict(self.classes['eval'])}"
            )

    def census(self, recipe: Recipe, first: Piece) -> Census:
        """Returns what is kept of this tally. `first` is the first piece of the training data."""
        return Census(
            rows=self.rows,
            unlabelled=self.unlabelled,
            classes={split: dict(counts) for split, counts in self.classes.items()},
            warnings=self.warnings(recipe),
            id=recipe.data.id,
            gap_words=gap_words(recipe.data),
            file_format=file_format(recipe.data),
            positions=first.dialect.positions if isinstance(first, TextPiece) else None,
        )

    def warnings(self, recipe: Recipe) -> list[str]:
        """Returns what the user should know, though the run can go on."""
        data, train = recipe.data, self.moments["train"]
        names = np.array(data.names + data.labels, object)[: len(train.count)]
        blurred = (self.rounding > 0.01 * (self.high - self.low)) & (self.high > self.low)
        found = [
            f"{describe(list(names[chosen]))}: {finding}"
            for chosen, finding in (
                (train.count == 0, "blank in every training row; the slot is kept"),
                ((train.low == train.high) & ~blurred, "constant in the training rows"),
                (blurred, "the spread is too fine for float32's 7 digits; subtract the offset"),
            )
            if chosen.any()
        ]
        if self.unlabelled:
            found.append(f"{self.unlabelled} rows have no label and are left out")
        if data.train and data.train == data.eval:
            found.append("train and eval are the same file, so the metrics flatter the model")
        return found + self._class_warnings()

    def _class_warnings(self) -> list[str]:
        found = []
        train, held_out = self.classes["train"], self.classes["eval"]
        if unseen := [
            f"{name} ({rows} rows)" for name, rows in held_out.items() if name not in train
        ]:
            found.append(f"classes seen only in the eval rows count as errors: {describe(unseen)}")
        names = labels.in_order(train + held_out)
        plain = {n: unicodedata.normalize("NFKC", n).casefold().rstrip(".") for n in names}
        spellings = Counter(plain.values())
        if alike := [name for name in names if spellings[plain[name]] > 1]:
            found.append(f"classes that may be one, spelt in several ways: {describe(alike)}")
        words = [name for name in names if not labels.is_number(name)]
        if 0 < len(words) < len(names) - 1:
            found.append(f"among classes that are numbers stand the words {describe(words)}")
        return found


def _count(classes: np.ndarray | None) -> Counter[str]:
    return Counter(() if classes is None else classes)
