"""What every command shares: errors and warnings as single lines, and a prompt Ctrl-C."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import click

Result = TypeVar("Result")

INTERRUPTED = 130
_WARNINGS = "expx.warnings"
_FORESEEN = (ValueError, OSError, MemoryError, ImportError, RuntimeError)


class Program(click.Group):
    """A group of commands that never shows a traceback unasked."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")  # A name that the terminal cannot show must not fail the run.
        try:
            with _warnings_as_lines(ctx), handling(signal.SIGTERM, signal.default_int_handler):
                return super().invoke(ctx)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            sys.stdout.flush()
            # Files are cleaned up by now, and an ordinary exit would wait for the threads that are still computing.
            os._exit(INTERRUPTED)
        except click.UsageError as error:
            raise click.UsageError(one_line(error.format_message())) from None
        except click.ClickException, click.exceptions.Exit, BrokenPipeError:
            raise
        except Exception as error:
            if ctx.params["traceback"]:
                raise
            raise click.ClickException(one_line(_explain(error))) from None


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, _FORESEEN):
        return str(error) or type(error).__name__
    return f"Unexpected {type(error).__name__}: {error}. `expx --traceback ...` shows where it arose."


def one_line(text: object) -> str:
    """Text without line breaks, or control characters that a terminal would obey."""
    return "".join(letter if letter.isprintable() else "?" for letter in " ".join(str(text).split()))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


@contextmanager
def _warnings_as_lines(ctx: click.Context) -> Iterator[None]:
    shown = ctx.meta[_WARNINGS] = []

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if (line := one_line(message)) not in shown:
            shown.append(line)
            click.echo(f"Warning: {line}", err=True)

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        yield


def warnings_so_far() -> list[str]:
    """The warnings that the running command has printed."""
    return list(click.get_current_context().meta[_WARNINGS])


@contextmanager
def handling(number: int, handler: Any) -> Iterator[None]:
    """Give a signal another handler within a `with` block."""
    previous = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous)


def interruptibly[Result](work: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
    """Call `work` on another thread. Only the main one hears Ctrl-C, and not while it is in compiled code."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, *args, **kwargs)
    pool.shutdown(wait=False)
    while not future.done():
        wait([future], timeout=0.2)  # On Windows, Ctrl-C cannot end a wait that has no timeout.
    return future.result()
