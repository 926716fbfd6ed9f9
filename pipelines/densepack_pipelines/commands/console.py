"""The terminal: progress, results and errors for the user, and the libraries' chatter in a log."""

import errno
import logging
import os
import tempfile
import time
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TextIO

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from densepack.core import progress, quiet
from densepack.core.errors import InputError, Refused

BAD_INPUT, REFUSED, FAILED, INTERRUPTED = 2, 3, 1, 130

QUIET_SECONDS = 20  # Where there is no bar, a long step gets a line this often.


class Terminal:
    """The real standard output and error, which stay the user's while the log takes the rest."""

    def __init__(self, verbose: bool) -> None:
        self._verbose = verbose
        self.stdout, self.stderr = _duplicate(1), _duplicate(2)
        self._out, self._err = (
            Console(file=file, markup=False, highlight=False, emoji=False, soft_wrap=True)
            for file in (self.stdout, self.stderr)
        )
        self._log: Path | None = None
        self._exits = ExitStack()

    def say(self, text: str = "", style: str | None = None) -> None:
        """Prints a result."""
        self._out.print(_printable(text), style=style)

    def warn(self, lines: Iterable[str], title: str = "Warning") -> None:
        """Prints warnings."""
        for line in lines:
            self._err.print(_printable(f"{title}: {line}"), style="yellow")

    def note(self, lines: Iterable[str]) -> None:
        """Prints what was decided or skipped, where that is no cause for worry."""
        for line in lines:
            self._err.print(_printable(f"Note: {line}"))

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """Prints a table whose first row is its header."""
        table = Table(box=None, pad_edge=False)
        for position, title in enumerate(rows[0]):
            table.add_column(title, justify="right" if position else "left")
        for row in rows[1:]:
            table.add_row(*map(_printable, row))
        self._out.print(table, soft_wrap=False)

    def log_to(self, path: Path | None = None) -> None:
        """From now on, sends all other output to a file: by default one kept only on failure."""
        if self._verbose:
            logging.basicConfig(level=logging.INFO)
            return
        if not path:
            handle, name = tempfile.mkstemp(".log", "densepack-")
            os.close(handle)
            path = Path(name)
            self._exits.push(
                lambda kind, *_: None if kind not in (None, InputError, Refused) else path.unlink()
            )
        self._log = path
        self._exits.enter_context(quiet.output_to(path))

    @contextmanager
    def showing_progress(self, with_bar: bool = True) -> Iterator[None]:
        """Prints a line for each finished step, under a bar for the current one."""
        bar = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TimeElapsedColumn(),
            console=self._out,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not (with_bar and self._out.is_terminal),
        )
        handler = _ProgressHandler(bar)
        progress.logger.setLevel(logging.INFO)
        progress.logger.addHandler(handler)
        try:
            with nullcontext() if bar.disable else bar:
                yield
        finally:
            progress.logger.removeHandler(handler)

    def _fail(self, message: str, status: int) -> typer.Exit:
        if self._verbose:
            traceback.print_exc()
        elif self._log and self._log.exists():
            with suppress(OSError), self._log.open("a") as log:
                traceback.print_exc(file=log)
        self._err.print(_printable(message), style="red")
        return typer.Exit(status)


@contextmanager
def terminal(verbose: bool = False) -> Iterator[Terminal]:
    """Runs a command's body, and turns a failure into a few lines and an exit status."""
    user = Terminal(verbose)
    try:
        with user._exits:
            yield user
    except typer.Exit:
        raise
    except InputError as error:
        raise user._fail(f"Error: {str(error).split(' [while running')[0]}", BAD_INPUT) from None
    except (FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise user._fail(
            f"Error: cannot use {error.filename}: {error.strerror}", BAD_INPUT
        ) from None
    except Refused as error:
        raise user._fail(str(error), REFUSED) from None
    except BrokenPipeError:
        raise typer.Exit(FAILED) from None
    except (Exception, KeyboardInterrupt) as error:
        if "KeyboardInterrupt" in repr(error):  # Beam passes one on as a RuntimeError's text
            raise user._fail("Interrupted. Finished steps are kept.", INTERRUPTED) from None
        where = f"see {user._log}, or use --verbose" if user._log else "use --verbose"
        raise user._fail(f"Error: {_cause(error)}\nFor the details, {where}.", FAILED) from None


def _cause(error: BaseException) -> str:
    text = str(error)
    if os.strerror(errno.ENOSPC) in text or "disk is full" in text:
        return "the disk is full; free some space (`densepack clean` can help) and run again"
    lines = text.strip().splitlines() or [""]
    return f"{type(error).__name__}: {(lines[-1] if 'Traceback' in text else lines[0])[:400]}"


class _ProgressHandler(logging.Handler):
    def __init__(self, bar: Progress) -> None:
        super().__init__()
        self._bar, self._last_line = bar, time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        total = getattr(record, "total", None)
        if not total:
            for task in self._bar.task_ids:
                self._bar.remove_task(task)
        is_due = self._bar.disable and time.monotonic() > self._last_line + QUIET_SECONDS
        if is_due or not hasattr(record, "done"):
            self._bar.console.print(_printable(f"  {record.msg}{' ...' * hasattr(record, 'done')}"))
            self._last_line = time.monotonic()
        if not hasattr(record, "done"):
            return
        (task,) = self._bar.task_ids or [self._bar.add_task("", total=None)]
        self._bar.update(task, description=record.msg, completed=record.done, total=total)


def _duplicate(descriptor: int) -> TextIO:
    return os.fdopen(os.dup(descriptor), "w", encoding="utf-8", errors="replace", newline="")


def _printable(text: str) -> str:
    """Keeps a cell's control characters from acting on the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)
