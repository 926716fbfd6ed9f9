"""`monitor`: the served model's figures on new data, and the verdict on them."""

from datetime import UTC, datetime

from densepack.artifacts import versions
from densepack.artifacts.monitoring import Monitoring
from densepack.artifacts.reference import Reference
from densepack.artifacts.workspace import Workspace
from densepack.core.errors import InputError
from densepack.core.names import natural
from densepack.ingest import advice
from densepack.serving import history
from densepack.serving.pushed import PushedModel
from densepack.serving.sources import Query
from densepack.watching import by_series, forecasts, rows, verdict
from densepack.watching.scored import Scored


def blank(model: PushedModel) -> Monitoring:
    """Returns what is known before any data is read."""
    version = model.version
    record = versions.VersionRecord.find(version.folder)
    return Monitoring(
        name=record.name if record else "densepack",
        version=version.number,
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        expected=history.metrics_of(version),
    )


def monitor(model: PushedModel, query: Query, workspace: Workspace) -> Monitoring:
    """Every scored row counts in the figures, but no broken series counts in the verdict."""
    found, spec = blank(model), model.window
    if model.layout.history and not spec:
        raise InputError("this forecast does not know its series; push it with densepack's steps")
    scored = (forecasts if model.layout.history else rows).scored(model, query, workspace)
    found.scored, found.warnings = scored.what, scored.warnings
    if not scored.rows:
        found.reason = f"the data holds nothing yet to score the {scored.what} against"
        return found
    found.rows, (found.metrics, _, found.trivial_metrics) = len(scored.rows), scored.metrics()
    found.by_day = dict(sorted(scored.by("day").items(), key=lambda entry: natural(entry[0])))
    if spec and spec.horizon:
        found.period = verdict.period_of(spec)
        found.by_series = by_series.metrics(scored)
        found.pictures = by_series.pictures(scored, spec, found.by_series)
    else:
        found.by_series = scored.by("series")
    if spec:
        sound, episodes = verdict.sound_rows(scored, spec)
        found.broken = advice.on_episodes(episodes)
        if reason := verdict.failed_sensors(scored, spec):
            found.degraded = True
            found.cause = "sensors"
            found.reason = reason
            return found
        scored = scored.only(sound)
    found.degraded, found.reason, more = _verdict(model, scored, found)
    found.cause = "model" if found.degraded else None
    if broken := found.broken + more:
        found.broken = broken
        found.reason += "; some series seem broken, which retraining would not mend"
    return found


def _verdict(model: PushedModel, scored: Scored, found: Monitoring) -> verdict.Judgement:
    record = model.record
    if not scored.rows:
        return verdict.Judgement(False, "no sound readings are left to judge the model by")
    if model.window and model.window.horizon:
        known = Reference.find(model.version.folder) or Reference()
        return verdict.of_forecast(scored, model.window, known, found.expected)
    return verdict.of_rows(scored, found.expected, record.rows["eval"] if record else 0)
