"""The records of a session, and what they add up to. docs/formats/sessions.md describes the format."""

import os
from base64 import b64decode
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError
from picasso_gui.files.journal import Contents, Format, is_journal, is_vacant, now, read_journal
from picasso_gui.files.reading import yield_gil
from picasso_gui.notes import listed, ranges

FORMAT = Format("picasso-gui session", 2)
Response = Literal["choice", "neither", "skip", "found"]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Item(Entry):
    index: Count
    key: str
    name: str


class Place(Entry):
    relative: str
    absolute: str

    def candidates(self, session: Path) -> list[Path]:
        """Where it is if it moved along with the session, and where it was; only those that exist."""
        along, fixed = Path(os.path.normpath(session.resolve().parent / self.relative)), Path(self.absolute)
        return sorted(
            filter(os.path.exists, (along, fixed) if fixed.is_absolute() else [along]),
            key=lambda path: path.name != fixed.name,
        )


class Rows(Entry):
    """For items with no pictures: a checksum of each one's features, and the first few of them, in Base64."""

    named: bool
    checksums: str
    values: str

    def checksum_list(self) -> list[int]:
        return list(np.frombuffer(b64decode(self.checksums), "<u4").tolist())

    def value_array(self) -> Floats:
        return np.frombuffer(b64decode(self.values), "<f4").reshape(len(self.checksum_list()), -1)


class Census(Entry):
    """The items at one time. Where there are too many to list, `sample` lists a few."""

    count: Count
    digest: str
    keys: list[str] = []
    names: list[str] = []
    rows: Rows | None = None
    sample: "Census | None" = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.names) != len(self.keys):
            raise ValueError("there must be a name for each key")
        if self.rows:
            values = self.rows.value_array()
            if len(values) != len(self.keys) or not values.size or not np.isfinite(values).all():
                raise ValueError("there must be a row of numbers for each key")
        return self

    @property
    def has_values(self) -> bool:
        return bool(self.rows or self.sample)


class FeatureInfo(Entry):
    """What a search really ran on."""

    kind: Literal["stored", "dinov2", "plain"]
    dimensions: Count

    def __str__(self) -> str:
        words = {"stored": "stored features", "dinov2": "DINOv2", "plain": "colour and gradients"}
        return f"{words[self.kind]} ({self.dimensions:,} dimensions)"


class Header(Entry):
    id: str
    created: str
    app: str = ""
    task: Literal["find", "study", "collect"]
    participant: str = ""
    parameters: dict[str, Any] = {}
    paths: dict[str, Place] = {}
    targets: list[Item] = []
    features: FeatureInfo | None = None
    items: Census


class Answer(Entry):
    event: Literal["answer"] = "answer"
    id: Count
    trial: Count
    reference: Item | None = None
    shown: Annotated[list[Item], Field(min_length=2, max_length=9)]
    response: Response
    position: Count | None = None
    guess: Item | None = None
    """For "found", an item that was claimed among the best guesses and not among those `shown`."""
    correct: bool | None = None
    repeat_of: Count | None = None
    response_time: Annotated[float, Field(ge=0, le=1e9)] | None = None
    time: str = Field(default_factory=now)

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if len({item.key for item in self.shown}) < len(self.shown):
            raise ValueError("an item is shown twice")
        if self.guess and self.response != "found":
            raise ValueError(f"“{self.response}” cannot have a guess")
        placed = self.response in ("choice", "found") and not self.guess
        if self.position not in (range(len(self.shown)) if placed else [None]):
            raise ValueError(f"“{self.response}” cannot have position {self.position}")
        return self

    @property
    def chosen(self) -> Item | None:
        return self.guess if self.position is None else self.shown[self.position]

    @property
    def items(self) -> list[Item]:
        return [item for item in (self.reference, *self.shown, self.guess) if item]


class Undo(Entry):
    event: Literal["undo"] = "undo"
    answer: Count
    time: str = Field(default_factory=now)


class Proceed(Entry):
    event: Literal["proceed"] = "proceed"
    trial: Count
    time: str = Field(default_factory=now)


class Moved(Entry):
    """Where the items are from now on and, if that has changed, what they are."""

    event: Literal["moved"] = "moved"
    paths: dict[str, Place]
    features: FeatureInfo | None = None
    items: Census | None = None
    time: str = Field(default_factory=now)


Event = Answer | Undo | Proceed | Moved
EVENTS: dict[str, type[Event]] = {"answer": Answer, "undo": Undo, "proceed": Proceed, "moved": Moved}
E = TypeVar("E", bound=Entry)


class SessionLog:
    """A session as its journal tells it. It needs no items."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path, self.header, self.paths = path, header, header.paths
        self.name = path.name
        """What notes call it."""
        self.censuses = [header.items]
        self.features = [header.features] if header.features else []
        """Like `censuses`, oldest first."""
        self.answers: dict[int, Answer] = {}
        """Every answer by its ID, in the order given."""
        self.in_force: dict[int, Answer] = {}
        """Those that were not undone."""
        self.brought_back: Answer | None = None
        """The answer that has just been undone, whose question comes next."""
        self.trial, self.begun = 0, False
        self.notes: list[str] = []

    @classmethod
    def of(cls, path: Path, contents: Contents) -> Self:
        """Lines that cannot be used are left out, and named in `notes`."""
        if _split(contents)[1:]:
            raise InputError(f"{path.name} holds several sessions. Give each a file of its own.")
        try:
            log = cls(path, _checked(Header, contents.header))
        except InputError as error:
            raise InputError(f"{path.name}: Line 1 is damaged ({error}). Restore it from a copy.") from None
        if damaged := contents.damaged:
            lines = f"Lines {ranges(damaged)} are" if damaged[1:] else f"Line {damaged[0]} is"
            log.notes.append(f"{lines} damaged, and left out. An answer or an undo may be lost there.")
        for line, record in contents.records:
            if line % 200 == 0:
                yield_gil(f"Reading {path.name}")
            try:
                log._add_record(record)
            except InputError as error:
                log.notes.append(f"Line {line} is damaged ({error}), and left out.")
        if gaps := _gaps(log.answers):
            log.notes.append(f"Answers are missing from the file: {gaps}.")
        if contents.tail:
            log.notes.append("The last line was cut short. Every answer before it is kept.")
        return log

    def _add_record(self, record: dict[str, Any]) -> None:
        if (name := record.get("event")) == "torn":
            return
        if not isinstance(name, str) or name not in EVENTS:
            raise InputError(f"there is no event “{name!s:.30}”")
        event = _checked(EVENTS[name], record)
        if isinstance(event, Answer) and event.id in self.answers:
            raise InputError(f"answer {event.id} is there twice")
        self.add(event)

    def add(self, event: Event) -> None:
        if isinstance(event, Moved):
            self.paths = event.paths
            self.censuses += [event.items] if event.items else []
            self.features += [event.features] if event.features else []
            return
        self.begun, self.brought_back = True, None
        if isinstance(event, Answer):
            self.answers[event.id] = self.in_force[event.id] = event
        if not isinstance(event, Undo):
            self.trial = event.trial
        elif undone := self.in_force.pop(event.answer, None):
            self.trial, self.brought_back = undone.trial, undone

    @property
    def participant(self) -> str:
        return self.header.participant or self.header.id

    @property
    def absolute_source(self) -> str:
        return self.paths["data"].absolute if "data" in self.paths else "the demo"

    @property
    def source(self) -> str:
        return Path(self.absolute_source).name

    @property
    def items(self) -> dict[str, Item]:
        """Every item that the session has used, by key."""
        shown = (item for answer in self.answers.values() for item in answer.items)
        return {item.key: item for item in (*self.header.targets, *shown)}

    @property
    def trials(self) -> dict[int, list[Answer]]:
        """The answers in force in each trial that has any."""
        trials: dict[int, list[Answer]] = {}
        for answer in self.in_force.values():
            trials.setdefault(answer.trial, []).append(answer)
        return trials

    @property
    def finished(self) -> bool:
        """Whether no question is waiting. A Find task can still search again."""
        answers, limit = list(self.in_force.values()), self.header.parameters.get("limit")
        if self.header.task == "collect":
            return isinstance(limit, int) and len(answers) >= limit
        if self.header.task == "study":
            return self.trial >= len(self.header.targets)
        return bool(answers) and answers[-1].response == "found"


class Numbering:
    """The index that is logged and exported: an item's place when the session began, or the next free one."""

    def __init__(self, log: SessionLog) -> None:
        self.census = log.header.items
        self.known = {key: index for index, key in enumerate(self.census.keys)}
        taken = set(self.known.values())
        for key, item in log.items.items():
            # Copies of a session that were both continued may each have given an index to another item.
            if key not in self.known and item.index not in taken:
                self.known[key] = item.index
                taken.add(item.index)
        self._free = max(self.census.count, max(self.known.values(), default=-1) + 1)

    def index(self, key: str, place: int, among: Census) -> int:
        """The number of an item that stands at `place` in the collection `among`."""
        if key not in self.known:
            if not self.census.keys and among.digest == self.census.digest and place < among.count:
                self.known[key] = place
            else:
                self.known[key], self._free = self._free, self._free + 1
        return self.known[key]


def is_session(path: Path) -> bool:
    return is_journal(path, FORMAT)


def has_begun(path: Path) -> bool:
    """Whether there is something at `path` to resume, as opposed to room for a new session."""
    return not is_vacant(path, FORMAT)


def read_session(path: str | Path) -> SessionLog:
    return SessionLog.of(Path(path), read_journal(Path(path), FORMAT, salvage=True))


def read_logs(path: Path) -> list[SessionLog]:
    """The session in a file, or each of those that were joined into it."""
    return [SessionLog.of(path, part) for part in _split(read_journal(path, FORMAT, salvage=True))]


def _split(contents: Contents) -> list[Contents]:
    parts = [Contents(contents.header, [], contents.damaged, contents.tail)]
    for line, record in contents.records:
        if record.get("format") == FORMAT.name:
            parts.append(Contents(record))
        else:
            parts[-1].records.append((line, record))
    return parts


def _gaps(ids: Iterable[int]) -> str:
    pairs = pairwise([0, *sorted(ids)])
    return listed([a + 1 if b - a == 2 else f"{a + 1}–{b - 1}" for a, b in pairs if b - a > 1])


def _checked(model: type[E], record: dict[str, Any]) -> E:
    try:
        return model.model_validate(record)
    except ValidationError as error:
        fault = error.errors()[0]
        where, why = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        raise InputError(f"{where}: {why}" if where else why) from None
