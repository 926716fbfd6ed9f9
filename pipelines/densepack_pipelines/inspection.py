"""`densepack check`: reads all the data as a run would, and describes it."""

import posixpath

from densepack import labels
from densepack.columns import describe
from densepack.reading import source, split
from densepack.reading.tally import Tally
from densepack.recipe import Recipe

_CLASSES_SHOWN = 20


def read_everything(recipe: Recipe) -> Tally:
    """Returns the tally of every piece, bad cells and all."""
    jobs = split.plan(recipe)
    timeline = split.Timeline.merged(job.timeline() for job in jobs)
    return Tally.total(recipe, (Tally.of_job(job, timeline) for job in jobs))


def describe_data(tally: Tally, recipe: Recipe) -> list[str]:
    """Returns a few lines on the rows, the gaps, the values and the label."""
    names, width = recipe.data.names, len(recipe.data.names)
    both = tally.moments["train"] + tally.moments["eval"]
    gaps = both.rows - both.count[:width]
    found = [
        posixpath.basename(f) for path in recipe.data.paths.values() for f in source.find(path)
    ]
    lines = [
        f"Files:   {describe(found)}",
        f"Rows:    {both.rows:,} ({tally.rows['train']:,} train, {tally.rows['eval']:,} eval)",
        f"Columns: {width:,}, packed as {list(recipe.spec.packed_shape)}",
    ]
    if not both.rows:
        return lines
    worst = f"; most in column {names[gaps.argmax()]} ({gaps.max():,})" if gaps.any() else ""
    lines.append(f"Gaps:    {gaps.sum():,} ({gaps.sum() / both.rows / width:.2%}){worst}")
    for title, columns in ("Values:", slice(width)), ("Label:", slice(width, None)):
        if both.count[columns].any():
            pooled = both.select(columns).pooled(1)
            lines.append(
                f"{title:<8} from {pooled.low[0]:.7g} to {pooled.high[0]:.7g}, "
                f"mean {pooled.mean[0]:.7g}, standard deviation {pooled.std[0]:.7g}"
            )
    counts = tally.classes["train"] + tally.classes["eval"]
    if counts:
        shown = [f"{name} ({counts[name]:,})" for name in labels.in_order(counts)[:_CLASSES_SHOWN]]
        lines.append(f"Classes: {', '.join(shown)}{', ...' if len(counts) > len(shown) else ''}")
    return lines
