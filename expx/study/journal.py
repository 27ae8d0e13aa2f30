"""A study's progress on disk: a line of settings, then a line of JSON for each finished trial."""

import json
import os
from pathlib import Path
from typing import Any

from expx.io import atomic_path
from expx.study.design import Trial

FILE_NAME = "progress.jsonl"

Outcomes = dict[str, dict[str, Any]]  # By method.


class Journal:
    """`done` holds the finished trials. Nothing on disk changes until a new trial is recorded."""

    def __init__(self, folder: Path | None, settings: dict[str, Any], restart: bool) -> None:
        self.path = None if folder is None else folder / FILE_NAME
        self.done: dict[Trial, Outcomes] = {}
        self._start: str | None = json.dumps(settings) + "\n"
        if folder is not None and folder.exists() and not folder.is_dir():
            raise NotADirectoryError(f"Cannot write into the folder {folder}: a file has that name.")
        if self.path is not None and self.path.exists() and not restart:
            self._resume(self.path, settings)

    def _resume(self, path: Path, settings: dict[str, Any]) -> None:
        remedy = "Choose another folder, or discard that study with --restart (restart=True)."
        try:
            *lines, _ = path.read_text(encoding="utf-8").split("\n")  # An interruption can cut the last line short.
            saved, *records = map(json.loads, lines)
            changed = [name for name, value in settings.items() if saved[name] != value]
            self.done = {Trial(*trial): outcomes for trial, outcomes in records}
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged. {remedy}") from error
        if changed:
            raise ValueError(f"{path.parent} holds a study with other settings ({', '.join(changed)}). {remedy}")
        self._start = "".join(f"{line}\n" for line in lines)

    def record(self, trial: Trial, outcomes: Outcomes) -> None:
        self.done[trial] = outcomes
        if self.path is None:
            return
        if self._start is not None:
            with atomic_path(self.path) as temporary:
                temporary.write_text(self._start, encoding="utf-8")
            self._start = None
        with self.path.open("a", encoding="utf-8") as file:
            file.write(json.dumps([trial, outcomes]) + "\n")
            file.flush()
            os.fsync(file.fileno())
