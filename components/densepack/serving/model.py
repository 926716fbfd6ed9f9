"""`densepack.load`: a pushed model, for a notebook or a program."""

import os
import tempfile
import warnings
from datetime import datetime

import pandas as pd

from densepack.core import quiet
from densepack.core.errors import InputError
from densepack.reading import frames
from densepack.serving.prediction import Prediction, PushedModel
from densepack.settings.format import Format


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
        self._data = self._model.record.data if self._model.record else None
        with quiet.everything_to(os.devnull):
            _ = self._model.predictor

    def predict(
        self, data: pd.DataFrame | str | os.PathLike[str], *, start: str | datetime | None = None
    ) -> pd.DataFrame:
        """Returns what `densepack predict` would write. Its warnings become Python's.

        Args:
            data: A DataFrame in the form of the training data, or the path of such data.
            start: For a forecast, the time from which to backtest, as with `--from`.

        Raises:
            InputError: If the data cannot be used as it is.
        """
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "DataFrame")
            if isinstance(data, str | os.PathLike):
                path = os.fspath(data)
            else:
                frames.write(data, self._data, path)
            try:
                when = None if start is None else str(start)
                prediction = Prediction(self._model, path, Format(), when)
                found = pd.concat(map(pd.DataFrame, prediction.columns(folder)), ignore_index=True)
            except InputError as error:
                raise InputError(str(error).replace(f"{folder}/", "the ")) from None
        for warning in prediction.warnings:
            warnings.warn(warning, stacklevel=2)
        if isinstance(data, pd.DataFrame) and not (self._data and self._data.series):
            found.index = data.index
        return found


def load(path: str | os.PathLike[str], version: int | None = None) -> Model:
    """Loads a pushed model.

    Args:
        path: A run's root, or the folder of one version.
        version: One of the root's versions. By default it is the served one.

    Raises:
        InputError: If there is no such model, or if it is damaged.
    """
    return Model(path, version)
