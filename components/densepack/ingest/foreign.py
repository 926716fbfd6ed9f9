"""What later steps need to know of examples, also where another ExampleGen made them."""

from densepack.artifacts.ingest import SPLITS, IngestRecord
from densepack.ingest import advice
from densepack.ingest.profile import DataProfile
from densepack.reading import stored
from densepack.settings.job import Settings


def record_of(artifact: str, settings: Settings) -> IngestRecord:
    """Returns an Examples artifact's record. If it has none, its rows are counted now."""
    if record := IngestRecord.find(artifact):
        return record
    profile, data = DataProfile(), settings.data
    for split in SPLITS:
        for batch in stored.batches(artifact, split):
            rows = stored.rows_of(batch, settings)
            profile += DataProfile.of(split, rows, settings)
            profile.counts["unlabelled"] += batch.num_rows - len(rows)
    return IngestRecord(
        rows=profile.rows,
        unlabelled=profile.counts["unlabelled"],
        classes={split: dict(profile.classes_in(split)) for split in SPLITS},
        warnings=advice.counted(profile.counts)[0] + advice.warnings(profile, settings),
        id=data.id,
        gap_words=data.gap_words,
        file_format=data.file_format,
        positions=None,
    )
