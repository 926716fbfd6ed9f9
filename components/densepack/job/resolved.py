"""The settings of a job, once its files have settled all that the user left open."""

from collections.abc import Mapping
from typing import Any

from densepack.artifacts.ingest import IngestRecord
from densepack.job.requested import Settings


class Job(Settings):
    """What every step after the ingest works from. Its `data` names each column, and the step."""

    @classmethod
    def resolved(
        cls, given: Settings | Mapping[str, Any] | None, record: IngestRecord | None = None
    ) -> "Job":
        """Completes settings from the record of an ingest. Without one, they stand as they are."""
        settings = Settings.of(given)
        sections = {name: getattr(settings, name) for name in Settings.model_fields}
        if record and record.data:
            sections["data"] = record.data
        return cls(**sections)
