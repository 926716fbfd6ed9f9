"""What the report calls the places along a row."""

from densepack.core import durations
from densepack.job.resolved import Job


def names(job: Job) -> list[str]:
    """Returns a name for each reading: its column's, its time of day, or how old it is."""
    series, spec = job.data.series, job.spec
    if not series or not series.every:
        return list(spec.names)
    seconds = [place * series.step for place in range(spec.length)]
    if job.data.horizon:
        found = [f"-{durations.spelled(age)}" if age else "now" for age in reversed(seconds)]
    else:
        found = [f"{int(s // 3600):02}:{int(s // 60 % 60):02}:{int(s % 60):02}" for s in seconds]
        found = [time[:5] for time in found] if series.step % 60 == 0 else found
    return found * spec.depth
