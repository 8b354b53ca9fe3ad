"""Results on standard output; progress, notes and failures on standard error."""

import json
import os
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gmmstudio.cli import EXIT_FAILED, EXIT_INTERRUPTED, INTERRUPTED, printable
from gmmstudio.support import first_compile
from gmmstudio.support.atomic import discard_drafts
from gmmstudio.support.errors import GmmStudioError, InputError
from gmmstudio.support.notices import listening
from gmmstudio.support.task import Task
from gmmstudio.workflow.inputs import NothingLeft

if TYPE_CHECKING:
    from gmmstudio.support.spreadsheet import Spreadsheet

GRACE_SECONDS = 2.0
"""How long work has to wind down after Ctrl-C."""
REDRAW_SECONDS = 0.1
LOG_SECONDS = 10.0
"""Where standard error is a file or a pipe, progress is a plain line this often."""


class Terminal:
    """Any thread may write to it."""

    def __init__(self, quiet: bool) -> None:
        self.task = Task(on_progress=None if quiet else self._show_progress)
        self.failed = False
        self._quiet = quiet
        self._lock = threading.RLock()
        self._size = _terminal_size()
        self._bar: Any = None
        self._shown_at = time.monotonic()
        self._noted: set[str] = set()

    def result(self, line: object) -> None:
        self._write(printable(str(line)), err=False)

    def notes(self, lines: Iterable[str]) -> None:
        """Each is said once."""
        for line in lines:
            if line and line not in self._noted and not self._quiet:
                self._noted.add(line)
                self._write(printable(line), err=True)

    def warn(self, sentence: str) -> None:
        """Unlike a note, it is shown with --quiet too."""
        self._write(printable(sentence), err=True)

    def problem(self, problem: InputError) -> None:
        self.failed = True
        self._write(f"Error: {printable(str(problem))}", err=True)

    def json(self, value: object) -> None:
        self._write(json.dumps(value, indent=2), err=False)

    def csv(self, table: "Spreadsheet", path: Path | None) -> None:
        if path is None:
            self._write("\n".join(map(printable, table.to_text().split("\r\n")[:-1])), err=False)
        else:
            table.write(path)
            self.result(path)

    def columns(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        for line in aligned(header, rows):
            self.result(line)

    def stop_on_interrupt(self) -> None:
        """From here on, the first Ctrl-C ends the fitting early but keeps what it has found."""

        def stop(number: int, frame: object) -> None:
            self.task.stop()
            signal.signal(signal.SIGINT, cancel)

        cancel = signal.signal(signal.SIGINT, stop)

    def clear(self) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.close()
                self._bar = None

    def _write(self, line: str, *, err: bool) -> None:
        with self._lock:
            if self._bar is not None:
                self._bar.clear(nolock=True)
            try:
                click.echo(line, err=err)
            except BrokenPipeError:  # as with `| head`; click ends the run in silence
                raise
            except OSError as error:
                raise GmmStudioError(f"The output cannot be written ({error.strerror}).") from error

    def _show_progress(self, fraction: float, message: str) -> None:
        now = time.monotonic()
        if now - self._shown_at < (REDRAW_SECONDS if self._size else LOG_SECONDS):
            return
        self._shown_at = now
        with self._lock:
            if not self._size:
                click.echo(f"{fraction:4.0%} {printable(message)}", err=True)
                return
            if self._bar is None:
                from tqdm import tqdm

                layout = "{percentage:3.0f}%|{bar:24}| {desc}"
                # tqdm would draw nothing on a terminal that reports no size, as in a container.
                columns, rows = self._size
                self._bar = tqdm(
                    total=1.0,
                    bar_format=layout,
                    leave=False,
                    ncols=(columns or 80) - 1,
                    nrows=rows or 24,
                )
            self._bar.n = min(max(fraction, 0.0), 1.0)
            self._bar.set_description_str(printable(message), refresh=False)
            self._bar.refresh(nolock=True)  # Ctrl-C can leave tqdm's own lock held for good


def _terminal_size() -> os.terminal_size | None:
    """None unless standard error is a terminal. On Windows, `isatty` takes NUL for one."""
    try:
        return os.get_terminal_size(sys.stderr.fileno())
    except (AttributeError, OSError, ValueError):
        return None


def aligned(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Lines for reading, set to the right, but for the first column and one of untitled remarks."""
    lines = [list(header), *([_with_fixed_decimals(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    signs = [">" if place and title else "<" for place, title in enumerate(header)]
    for line in lines:
        yield "  ".join(map("{:{}{}}".format, line, signs, widths)).rstrip()


def _with_fixed_decimals(value: object) -> str:
    """So that the points of a column stand under each other."""
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 100 else f"{value:.5f}"
    return "" if value is None else str(value)


def _give_up() -> None:
    """A thread that is compiling, or decoding a huge file, cannot be told to stop."""
    discard_drafts()
    os.write(2, f"\n{INTERRUPTED}\n".encode())
    os._exit(EXIT_INTERRUPTED)


@contextmanager
def watching(quiet: bool = False) -> Iterator[Terminal]:
    """Ctrl-C or a kill cancels the work on every thread. A failed input sets the exit status."""
    terminal = Terminal(quiet)
    first_compile.on_first_compile(first_compile.compile_ahead)
    first_compile.on_first_compile(notify := lambda: terminal.notes([first_compile.NOTICE]))

    def interrupt(number: int, frame: object) -> None:
        terminal.task.cancel()
        deadline = threading.Timer(GRACE_SECONDS, _give_up)
        deadline.daemon = True
        deadline.start()
        raise KeyboardInterrupt

    previous = {n: signal.signal(n, interrupt) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        with listening(terminal.warn):
            yield terminal
    except NothingLeft:
        terminal.failed = True
    except Exception:
        terminal.task.check()  # compiled code turns an interrupt into other errors
        raise
    finally:
        first_compile.forget(notify)
        for number, handler in previous.items():
            signal.signal(number, handler)
        terminal.clear()
    if terminal.task.stopping:
        raise SystemExit(EXIT_INTERRUPTED)
    if terminal.failed:
        raise SystemExit(EXIT_FAILED)
