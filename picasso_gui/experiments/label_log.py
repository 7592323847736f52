"""The records of a session, and what they add up to. docs/formats/sessions.md describes the format."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from picasso_gui.errors import InputError
from picasso_gui.files.journal import SUFFIX, Contents, Format, is_journal, is_vacant, now, read_journal
from picasso_gui.files.reading import give_way

FORMAT = Format("picasso-gui session", 1)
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


class Census(Entry):
    """The items when the session began."""

    count: Count
    digest: str
    keys: list[str] = []
    names: list[str] = []


class Header(Entry):
    id: str
    created: str
    app: str = ""
    task: Literal["find", "study", "collect"]
    participant: str = ""
    parameters: dict[str, Any] = {}
    paths: dict[str, Place] = {}
    targets: list[Item] = []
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
    event: Literal["moved"] = "moved"
    paths: dict[str, Place]
    time: str = Field(default_factory=now)


Event = Answer | Undo | Proceed | Moved
EVENTS: dict[str, type[Event]] = {"answer": Answer, "undo": Undo, "proceed": Proceed, "moved": Moved}
E = TypeVar("E", bound=Entry)


class SessionLog:
    """A session as its journal tells it. It needs no items."""

    def __init__(self, path: Path, header: Header) -> None:
        self.path, self.header, self.paths = path, header, header.paths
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
        log = cls(path, _checked(Header, contents.header, path, 1))
        for line, record in contents.records:
            if line % 200 == 0:
                give_way(f"Reading {path.name}")
            if (name := record.get("event")) == "torn":
                continue
            if not isinstance(name, str) or name not in EVENTS:
                raise _damaged(path, line, f"there is no event “{name!s:.30}”")
            event = _checked(EVENTS[name], record, path, line)
            if isinstance(event, Answer) and event.id in log.answers:
                raise _damaged(path, line, f"answer {event.id} is there twice")
            log.add(event)
        if contents.tail.strip():
            log.notes.append(f"The last line of {path.name} was cut short. Every answer before it is kept.")
        return log

    def add(self, event: Event) -> None:
        if isinstance(event, Moved):
            self.paths = event.paths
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
    def source(self) -> str:
        return Path(self.paths["data"].absolute).name if "data" in self.paths else "the demo"

    def shares_items_with(self, other: "SessionLog") -> bool:
        """The same items, or a file or folder of the same name to which some were added."""
        mine, theirs = self.header.items, other.header.items
        overlap = not (mine.keys and theirs.keys and set(mine.keys).isdisjoint(theirs.keys))
        return mine.digest == theirs.digest or (self.source == other.source and overlap)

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
        self.known |= {key: item.index for key, item in log.items.items()}
        self._free = max(self.census.count, max(self.known.values(), default=-1) + 1)

    def index(self, key: str, place: int, among: Census) -> int:
        """The number of an item that stands at `place` in the collection `among`."""
        if key not in self.known:
            if among.digest == self.census.digest and place < among.count:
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
    return SessionLog.of(Path(path), read_journal(Path(path), FORMAT))


def read_sessions(path: str | Path) -> list[SessionLog]:
    """One session, or all in a folder and its subfolders, oldest first. A copy counts once."""
    path = Path(path)
    if not path.is_dir():
        return [read_session(path)]
    files = sorted(file for file in path.rglob("*") if file.suffix.lower() == SUFFIX)
    logs = [read_session(file) for file in files if is_session(file) and has_begun(file)]
    if not logs:
        raise InputError(f"There are no sessions ({SUFFIX} files) in {path}. Choose another folder.")
    kept: dict[str, list[SessionLog]] = {}
    for log in sorted(logs, key=lambda log: (-len(log.answers), len(log.in_force))):
        longer = kept.setdefault(log.header.id, [])
        if not any(log.answers.items() <= other.answers.items() for other in longer):
            # Copies that were both continued share their first answers.
            for other in longer:
                for shared in [id for id, answer in log.answers.items() if other.answers.get(id) == answer]:
                    del log.answers[shared]
                    log.in_force.pop(shared, None)
            longer.append(log)
    return sorted((log for copies in kept.values() for log in copies), key=lambda log: log.header.created)


def _checked(model: type[E], record: dict[str, Any], path: Path, line: int) -> E:
    try:
        return model.model_validate(record)
    except ValidationError as error:
        fault = error.errors()[0]
        where, why = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        raise _damaged(path, line, f"{where}: {why}" if where else why) from None


def _damaged(path: Path, line: int, why: str) -> InputError:
    remedy = "Restore it from a copy" if line == 1 else "Mend or delete that line in a text editor"
    return InputError(f"{path.name}: Line {line} is damaged ({why}). {remedy}.")
