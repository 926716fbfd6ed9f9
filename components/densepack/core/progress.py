"""Progress, sent as log records so that library code prints nothing itself."""

import logging

logger = logging.getLogger(__name__)


def working(what: str, done: int = 0, total: int | None = None) -> None:
    """Says what is under way and, with a total, how far it has come."""
    logger.info(what, extra={"done": done, "total": total})


def finished(line: str) -> None:
    """Reports something that has happened."""
    logger.info(line)


def step(name: str, seconds: float | None) -> None:
    """Reports a step of the pipeline. One with no time was cached."""
    finished(f"{name:<14}{'cached' if seconds is None else f'{seconds:.1f} s':>8}")
