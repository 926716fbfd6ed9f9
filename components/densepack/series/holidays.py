"""Public holidays. A model keeps their dates, since releases of the package differ on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from densepack.core.durations import DAY
from densepack.core.errors import InputError
from densepack.core.names import describe, fold

_YEARS_AHEAD = 10

Dates = Mapping[int, Sequence[str]]  # In ISO form, by year.


@dataclass(frozen=True)
class Holidays:
    """Those of a country, or of one of its regions."""

    country: str
    region: str | None
    regions: Sequence[str]  # All that the country has.

    @classmethod
    def of(cls, place: str) -> "Holidays":
        """Takes a place such as `DE` or `US-CA`."""
        import holidays  # It takes a while to load, and few jobs need it.

        country, _, region = place.strip().partition("-")
        regions = holidays.list_supported_countries().get(country := country.upper())
        region = next((name for name in regions or () if fold(name) == fold(region)), region)
        if regions is None or (region and region not in regions):
            known = f"; its regions are {describe(regions, 20)}" if regions else ""
            raise InputError(
                f"data.series.holidays: {place!r} is unknown; write it like DE or US-CA{known}"
            )
        return cls(country, region or None, regions)

    def spans(self, years: range, stored: Dates) -> np.ndarray:
        """Returns `[days, 2]` local starts and ends. The stored dates stand wherever they reach."""
        days = [d for y in years for d in (stored[y] if y in stored else self._in(y, self.region))]
        return np.array(days, "M8[ms]").astype(np.int64)[:, None] + [0, DAY]

    def to_store(self, years: range) -> dict[int, list[str]]:
        """Returns the dates in the years of some data, and in those that may be forecast."""
        every = range(years.start, years.stop + _YEARS_AHEAD)
        return {year: self._in(year, self.region) for year in every}

    def warnings(self, years: range) -> list[str]:
        """Names what the package leaves out, in the years of some data."""
        found = []
        if empty := [str(year) for year in years if not self._in(year, self.region)]:
            found.append(
                f"no public holiday of {self.country} is known in {describe(empty)}; if there were "
                "days off, list them in data.series.events"
            )
        common = {*self._in(years[-1], None)}
        others = () if self.region else self.regions
        if richer := [name for name in others if {*self._in(years[-1], name)} - common]:
            found.append(
                f"holidays: {self.country} leaves out the days that only some regions keep; name "
                f"one, as in {self.country}-{richer[0]} (the regions are {describe(richer, 30)})"
            )
        return found

    def _in(self, year: int, region: str | None) -> list[str]:
        import holidays

        return sorted(map(str, holidays.country_holidays(self.country, region, year)))


def years_of(first: int, last: int) -> range:
    """Returns the years from one time to another."""
    years = np.array([first, last], "M8[ms]").astype("M8[Y]").astype(int) + 1970
    return range(years[0], years[1] + 1)
