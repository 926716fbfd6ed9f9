"""Progress, sent as log records so that library code prints nothing itself."""

import logging

logger = logging.getLogger(__name__)


def working(what: str, done: int = 0, total: int | None = None) -> None:
    """Says what is under way and, with a total, how far it has come."""
    logger.info(what, extra={"done": done, "total": total})


def finished(line: str) -> None:
    """Reports a finished step."""
    logger.info(line)
