"""Writing a command's results: all of them or none, and never over its input."""

import shutil
import signal
import sys
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from expx.cli.console import handling

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

DOTS_PER_INCH = 130


def _spare_inputs(targets: Iterable[Path], inputs: Sequence[Path]) -> None:
    for target in targets:
        if target.is_file() and any(path.exists() and target.samefile(path) for path in inputs):
            raise ValueError(f"{target} is this run's input, and a result would replace it. Choose another --out.")


@contextmanager
def results_folder(folder: Path, names: Sequence[str], inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """Give a staging folder for any of the files in `names`. It opens before the work, so a bad path fails at once.

    Every run writes the first name. Where that file shows an earlier run, those that this run does not write again
    are removed.
    """
    from expx.io import atomic_folder

    folder = folder.expanduser()
    _spare_inputs((folder / name for name in names), inputs)
    earlier = [folder / name for name in names] if (folder / names[0]).is_file() else []
    with ExitStack() as finishing:
        with atomic_folder(folder) as staging:
            yield staging
            stale = [path for path in earlier if path.is_file() and not (staging / path.name).exists()]
            # Stopping between two renames would leave a mixture of two runs.
            for number in (signal.SIGINT, signal.SIGTERM):
                finishing.enter_context(handling(number, signal.SIG_IGN))
        for path in stale:
            path.unlink()


@contextmanager
def results_file(path: Path | None, inputs: Sequence[Path]) -> Iterator[Path]:
    """Give a temporary file that becomes `path` on success, or is copied to standard output if there is none."""
    from expx.io import atomic_path

    if path is None or str(path) == "-":
        with tempfile.TemporaryDirectory() as folder:
            yield (temporary := Path(folder, "result.csv"))
            with temporary.open("rb") as written:
                shutil.copyfileobj(written, sys.stdout.buffer)
            sys.stdout.flush()
    else:
        _spare_inputs([path.expanduser()], inputs)
        with atomic_path(path) as temporary:
            yield temporary


def new_figure(width: float = 7.0, height: float = 4.0) -> Figure:
    """A figure that needs neither pyplot nor a display."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    return FigureCanvasAgg(Figure((width, height), DOTS_PER_INCH, layout="constrained")).figure


@contextmanager
def one_font_warning(instead: str) -> Iterator[None]:
    """Matplotlib warns of each missing letter by itself, which would bury the summary."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for message in (str(warning.message) for warning in caught):
        warnings.warn(instead if message.startswith("Glyph") else message, stacklevel=1)


def as_text(frame: pd.DataFrame, digits: int = 3) -> str:
    """A small table for the terminal."""
    return str(frame.to_string(float_format=f"{{:.{digits}f}}".format))
