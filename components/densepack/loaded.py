"""`densepack.load`: a pushed model, for a notebook or a program."""

import os
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import TYPE_CHECKING

import pandas as pd
from pandas.api.types import is_list_like

from densepack.reading.frames import FrameTable
from densepack.serving import detection
from densepack.serving.prediction import Prediction
from densepack.serving.pushed import PushedModel
from densepack.serving.sources import Query
from densepack.settings.format import Format

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Model:
    """A model that `load` has loaded.

    Attributes:
        folder: The folder of its version.
        columns: The names of the readings that it takes.
    """

    def __init__(self, path: str | os.PathLike[str], version: int | None = None) -> None:
        self._model = PushedModel(os.fspath(path), version)
        self.folder: str = self._model.version.folder
        self.columns: tuple[str, ...] = self._model.layout.pack.names
        _ = self._model.predictor

    def predict(
        self,
        data: pd.DataFrame | str | os.PathLike[str],
        *,
        at: str | datetime | None = None,
        start: str | datetime | None = None,
        first_time: str | datetime | None = None,
        future: pd.DataFrame | str | os.PathLike[str] | None = None,
    ) -> pd.DataFrame:
        """Returns what `densepack predict` would write. Its warnings become Python's.

        Args:
            data: A DataFrame in the form of the training data, or the path of such data.
            at: For a forecast, the last time of every series' history, as with `--at`.
            start: For a forecast, the time from which to backtest, as with `--from`.
            first_time: For series with no time column, the time of the first row, as `--start`.
            future: The known columns over the horizon, if `data` has no lines for it.

        Raises:
            InputError: If the data cannot be used as it is.
        """
        since, first, origin = map(_as_text, (start, first_time, at))
        ahead = None if future is None else self._opened(future)
        query = Query(self._opened(data), Format(), since, first, ahead, origin)
        with _scratch_for(query) as scratch:
            prediction = Prediction(self._model, query, scratch)
            found = pd.concat(map(pd.DataFrame, prediction.columns()), ignore_index=True)
        for warning in prediction.warnings:
            warnings.warn(warning, stacklevel=2)
        if isinstance(data, pd.DataFrame) and not self._model.window:
            found.index = data.index
        return found

    def detect(
        self,
        data: pd.DataFrame | str | os.PathLike[str],
        *,
        start: str | datetime | None = None,
        first_time: str | datetime | None = None,
    ) -> pd.DataFrame:
        """Returns what `densepack detect` would write. The arguments are those of `predict`.

        Raises:
            InputError: If the data cannot be used as it is, or if the model is for a table.
        """
        query = Query(self._opened(data), Format(), _as_text(start), _as_text(first_time))
        with _scratch_for(query) as scratch:
            found, doubts = detection.detect(self._model, query, scratch)
        for warning in doubts:
            warnings.warn(warning, stacklevel=2)
        return pd.DataFrame(found)

    def plot(
        self,
        data: pd.DataFrame | str | os.PathLike[str],
        series: str | tuple[str, ...] | Sequence[str | tuple[str, ...]] | None = None,
        at: str | datetime | None = None,
        *,
        first_time: str | datetime | None = None,
        future: pd.DataFrame | str | os.PathLike[str] | None = None,
    ) -> "Figure":
        """Returns what `densepack plot` would draw. The other arguments are those of `predict`.

        Args:
            series: A series' name, a tuple of its key's cells, or a list of either.

        Raises:
            InputError: If the data cannot be used as it is, or if the model makes no forecast.
        """
        from densepack.reporting import forecast_figure  # Matplotlib takes a while to load.

        asked = [] if series is None else series if is_list_like(series) else [series]
        asked = [series] if isinstance(series, tuple) else asked
        names = [name if isinstance(name, tuple) else str(name) for name in asked]
        ahead = None if future is None else self._opened(future)
        query = Query(self._opened(data), Format(), None, _as_text(first_time), ahead, _as_text(at))
        with _scratch_for(query) as scratch:
            figure, doubts = forecast_figure.draw(self._model, query, names, scratch)
        for warning in doubts:
            warnings.warn(warning, stacklevel=2)
        return figure

    def _opened(self, data: pd.DataFrame | str | os.PathLike[str]) -> str | FrameTable:
        if isinstance(data, str | os.PathLike):
            return os.fspath(data)
        return FrameTable(data, self._model.data)


def _as_text(time: str | datetime | None) -> str | None:
    return None if time is None else str(time)


def _scratch_for(query: Query) -> AbstractContextManager[str | None]:
    return tempfile.TemporaryDirectory() if isinstance(query.data, str) else nullcontext()


def load(path: str | os.PathLike[str], version: int | None = None) -> Model:
    """Loads a pushed model.

    Args:
        path: A run's root, or the folder of one version.
        version: One of the root's versions. By default it is the served one.

    Raises:
        InputError: If there is no such model, or if it is damaged.
    """
    return Model(path, version)
