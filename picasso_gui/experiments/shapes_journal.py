"""Answers about a user's own shapes, on disk: one journal a set, in the user's data folder."""

import hashlib
import os
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path
from pydantic import ValidationError

from picasso_gui.errors import InputError
from picasso_gui.experiments.shapes_answers import AFRESH, Answer, Answers, in_force
from picasso_gui.files import journal
from picasso_gui.files.journal import Contents, Format, Journal

FORMAT = Format("picasso-gui shape alignment", 1)


class Saved(NamedTuple):
    answers: Answers = ()
    up: object = None
    """The up axis under which the last answer was given."""


def is_shapes_journal(path: Path) -> bool:
    return journal.is_journal(path, FORMAT)


def journal_values(path: Path) -> dict[str, object]:
    """The values with which the Shapes panel goes on from a journal."""
    contents = journal.read_journal(path, FORMAT)
    data, saved = path.parent / str(contents.header.get("data")), _replayed(contents, path)
    if not os.path.exists(data):  # noqa: PTH110 (Path.exists raises on a name that is too long.)
        raise InputError(
            f'The shapes of {path.name} are not at {data}. Put them back, or correct "data" in its line 1.'
        )
    return {"data": data, "edits": saved.answers} | ({"up": saved.up} if saved.up else {})


def journal_path(data: Path) -> Path:
    real = data.resolve()
    name = f"{real.stem[:40]}-{hashlib.sha256(os.fsencode(real)).hexdigest()[:12]}{journal.SUFFIX}"
    return user_data_path("picasso-gui", appauthor=False) / "shapes" / name


def continued(saved: Answers, wanted: Answers) -> Answers:
    """`wanted` in force, as a sequel to `saved`: a preset sets saved answers aside, and undo reaches them."""
    if in_force(saved) == in_force(wanted):
        return saved
    return (*saved, *[AFRESH] * bool(in_force(saved)), *in_force(wanted))


class AnswerFile:
    """Locked only while it is written. Any one thread at a time may use it."""

    def __init__(self, data: Path) -> None:
        self.data, self.path = data, journal_path(data)
        self._on_disk: Answers = ()

    def read(self) -> Saved:
        saved = Saved()
        if not journal.is_vacant(self.path, FORMAT):
            saved = _replayed(journal.read_journal(self.path, FORMAT), self.path)
        self._on_disk = saved.answers
        return saved

    def save(self, answers: Answers, up: str) -> None:
        """Append the undos and answers that lead to `answers`, with any that could not be saved before."""
        if journal.is_vacant(self.path, FORMAT):
            Journal.create(self.path, FORMAT, {"data": str(self.data.resolve())}).close()
            self._on_disk = ()
        file, contents = Journal.reopen(self.path, FORMAT)
        now = journal.now()
        with closing(file):
            if _replayed(contents, self.path).answers != self._on_disk:
                raise InputError("Another window has answered about these shapes. Open them again to go on.")
            while self._on_disk != answers[: len(self._on_disk)]:
                file.append({"event": "undo", "time": now})
                self._on_disk = self._on_disk[:-1]
            for answer in answers[len(self._on_disk) :]:
                file.append(answer.model_dump(exclude_defaults=True) | {"up": up, "time": now})
                self._on_disk += (answer,)


def _replayed(contents: Contents, path: Path) -> Saved:
    answers: list[Answer] = []
    up = None
    for number, record in contents.records:
        if record.get("event") == "undo":
            del answers[-1:]
        elif record.get("event") != "torn":
            try:
                answers.append(Answer(**{key: record[key] for key in record.keys() & Answer.model_fields}))
            except ValidationError:
                raise InputError(f"Line {number} of {path} is not an answer. Mend or delete it.") from None
            up = record.get("up", up)
    return Saved(tuple(answers), up)
