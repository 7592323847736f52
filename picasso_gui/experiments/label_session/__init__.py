"""A person's labelling session, with no screen. All of its state follows from its journal."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Literal, NamedTuple, Self
from uuid import uuid4

from platformdirs import user_data_path
from pydantic import ValidationError

from picasso_gui import __version__
from picasso_gui.errors import InputError
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_session.file_format import (
    FORMAT,
    Answer,
    Event,
    FeatureInfo,
    Header,
    Item,
    Moved,
    Proceed,
    Response,
    SessionLog,
    Undo,
    has_begun,
    read_session,
)
from picasso_gui.experiments.label_session.items import (
    PATHS,
    ItemIndex,
    descriptor_to_resume,
    feature_notes,
    features_of,
    parameters_of,
    places_of,
    require_model,
)
from picasso_gui.experiments.label_session.questions import Asker, study_targets
from picasso_gui.experiments.label_session.snapshots import census_of
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.sources import catalogue_for, collection_for
from picasso_gui.files.collections import Catalogue
from picasso_gui.files.collections.dinov2 import Descriptor
from picasso_gui.files.journal import SUFFIX, Journal, now
from picasso_gui.search.collection import Collection
from picasso_gui.search.search import Search

_MOST_COPIED = 20_000


@dataclass(frozen=True, kw_only=True)
class Screen:
    """What to show. Items are positions in the session's catalogue."""

    stage: Literal["instructions", "question", "found", "finished"]
    shown: tuple[int, ...] = ()
    """The choices in screen order. At "found", the item that was claimed, or the best guess at the limit."""
    reference: int | None = None
    """The target of a Study, or the reference of a Collect question."""
    trial: int = 0
    """Counting from 0."""
    trials: int | None = None
    answered: int = 0
    """Answers in force in this trial."""
    total: int = 0
    """Answers in force in the session."""
    limit: int | None = None
    can_undo: bool = False
    outcome: Literal["found", "wrong", "limit"] | None = None
    """At "found", how the trial ended. "wrong": the item that was claimed is not the Study's target."""


def sessions_folder() -> Path:
    return user_data_path("picasso-gui", appauthor=False) / "sessions"


def unfinished_sessions(most: int = 10) -> list[Path]:
    """Sessions in the user's data folder that have a question waiting, latest first."""
    waiting: list[Path] = []
    for path in sorted(sessions_folder().glob(f"*{SUFFIX}"), key=lambda path: -path.lstat().st_mtime):
        with suppress(InputError):
            if len(waiting) < most and not read_session(path).finished:
                waiting.append(path)
    return waiting


class Session:
    """Get one from `start`, `resume` or `open`. Any one thread at a time may use it.

    `answer`, `undo` and `proceed` are on disk when they return. After an InputError, nothing has changed.
    """

    screen: Screen

    def __init__(self, log: SessionLog, parameters: LabelParameters, loaded: "_Loaded") -> None:
        self.log, self.parameters = log, parameters
        self.catalogue, items, self.features = loaded
        self._roster = ItemIndex(log, self.catalogue, parameters)
        self._notes = (*log.notes, *self._roster.notes, *feature_notes(log, self.features))
        self._journal: Journal | None = None
        self._closed = self._behind = False
        self._asker = Asker(log, parameters, self._roster, len(self.catalogue), items)
        self._advance()

    @property
    def path(self) -> Path:
        """Where the answers are. It changes if something else is saved under that name."""
        return self._journal.path if self._journal else self.log.path

    @property
    def notes(self) -> tuple[str, ...]:
        return (*(self._journal.notes if self._journal else ()), *self._notes, *self.catalogue.notes)

    @property
    def search(self) -> Search | None:
        """The current trial's search; None when collecting."""
        return self._asker.search

    @classmethod
    def start(
        cls, parameters: LabelParameters, path: Path | None = None, *, folder: Path | None = None,
        lazily: bool = False,
    ) -> Self:  # fmt: skip
        """With no `path`, the first answer makes a new file in `folder`, by default `sessions_folder()`.

        A `path` is made at once, unless `lazily`.
        """
        loaded = _load(parameters)
        identity = uuid4().hex[:12]
        name = f"{datetime.now():%Y-%m-%d}-{parameters.task}-{identity}{SUFFIX}"
        file = Path(path or (folder or sessions_folder()) / name)
        header = Header(
            id=identity,
            created=now(),
            app=__version__,
            task=parameters.task,
            participant=parameters.participant,
            parameters=parameters.model_dump(exclude={"task", "participant", *PATHS}),
            paths=places_of(parameters, file),
            targets=_targets(loaded.catalogue, parameters),
            features=loaded.features,
            items=census_of(loaded.catalogue),
        )
        session = cls(SessionLog(file.absolute(), header), parameters, loaded)
        if path and not lazily:
            session._writer()
        return session

    @classmethod
    def resume(
        cls, path: Path, data: Path | None = None, *, descriptor: Descriptor = "auto", **moved: Path | None
    ) -> Self:
        """`data`, and likewise `extras` and `model`, say where these are now if they cannot be found.

        The search goes on with the features that it had, unless `descriptor` names others.
        """
        path = Path(path).absolute()
        journal, contents = Journal.reopen(path, FORMAT, salvage=True)
        try:
            log = SessionLog.of(path, contents)
            parameters = parameters_of(log, {"data": data, **moved})
            descriptor = descriptor_to_resume(log, parameters) if descriptor == "auto" else descriptor
            parameters = parameters.changed(descriptor=descriptor)
            session = cls(log, parameters, _load(parameters))
            session._journal = journal
            if (places := places_of(parameters, path)) != log.paths:
                session._append(Moved(paths=places))
        except BaseException:
            journal.close()
            raise
        return session

    @classmethod
    def open(cls, parameters: LabelParameters, path: Path, *, lazily: bool = False) -> Self:
        """Start at `path` if it is absent or empty. Else resume it, taking only the paths and descriptor."""
        if has_begun(path):
            return cls.resume(path, descriptor=parameters.descriptor, **parameters.paths())
        return cls.start(parameters, path, lazily=lazily)

    def answer(
        self, response: Response, position: int | None = None, response_time: float | None = None
    ) -> None:
        """`position` counts from 0 in `screen.shown`, for "choice" and "found". The time is in seconds."""
        self._record(response, position, response_time)

    def claim_guess(self, item: int, response_time: float | None = None) -> None:
        """Say "that's it" of any item. Unless it is one of the choices, it was compared with none of them."""
        if item in self.screen.shown:
            self._record("found", self.screen.shown.index(item), response_time)
        elif item in range(len(self.catalogue)):
            self._record("found", None, response_time, guess=item)
        else:
            raise InputError(f"There is no item {item}. Choose 0 to {len(self.catalogue) - 1}.")

    def undo(self) -> None:
        """Take back the last answer in force, if there is one, and ask its question again."""
        if not self._catch_up() and self.log.in_force:
            self._write(Undo(answer=next(reversed(self.log.in_force))))
            self._advance()

    def proceed(self) -> None:
        """Leave the instructions, or go from a "found" screen to the next trial or a new search."""
        if not self._catch_up() and self.screen.stage in ("instructions", "found"):
            self._write(Proceed(trial=self.screen.trial + (self.screen.stage == "found")))
            self._advance()

    def lookahead_job(self) -> Callable[[], Iterator[int]]:
        """A job for another thread: the items that the next question shows, for each possible choice."""
        if self.screen.stage != "question" or len(self.catalogue) > _MOST_COPIED:
            return lambda: iter(())
        return self._asker.lookahead_job(self._question)

    def restore_file(self) -> None:
        """Put the answers back if another program has moved, deleted or changed their file.

        Every answer does this first, and so does `close`.
        """
        if self._journal and not self._closed:
            self._journal.restore()

    def close(self) -> None:
        try:
            self.restore_file()
        finally:
            self._closed = True
            if self._journal:
                self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _record(
        self, response: Response, position: int | None, response_time: float | None, guess: int | None = None
    ) -> None:
        if self._catch_up():
            return
        if self.screen.stage != "question":
            raise InputError("No question is open.")
        if response == "found" and self.search is None:
            raise InputError("There is no target to find when collecting. Choose the closer item.")
        reference, shown, repeat_of = self._question
        claimed = shown[position] if position is not None and position in range(len(shown)) else guess
        try:
            answer = Answer(
                id=max(self.log.answers, default=0) + 1,
                trial=self.screen.trial,
                reference=None if reference is None else self._roster.item(reference),
                shown=[self._roster.item(place) for place in shown],
                response=response,
                position=position if response in ("choice", "found") else None,
                guess=None if guess is None else self._roster.item(guess),
                correct=claimed == reference if response == "found" and reference is not None else None,
                repeat_of=repeat_of,
                response_time=None if response_time is None else round(response_time, 4),
            )
        except ValidationError as error:
            raise InputError(f"This is not an answer to the question. {error.errors()[0]['msg']}.") from None
        self._write(answer)
        if response == "skip" and self.search and repeat_of is None and set(self.search.ask()) == set(shown):
            self.search.skip()
        self._advance()

    def _writer(self) -> Journal:
        if self._closed:
            raise InputError("The session has been closed. Open it again to go on.")
        self._journal = self._journal or Journal.create(self.path, FORMAT, self.log.header.model_dump())
        return self._journal

    def _write(self, event: Event) -> None:
        """Changed items are recorded along with the next event, so that merely opening writes nothing."""
        log, census = self.log, self._roster.census
        items = census if census.rows and census != log.censuses[-1] else None
        features = None if log.features[-1:] == [self.features] else self.features
        if items or features:
            self._append(Moved(paths=log.paths, items=items, features=features))
        self._append(event)
        self._behind = True

    def _append(self, event: Event) -> None:
        self._writer().append(event.model_dump())
        self.log.add(event)

    def _catch_up(self) -> bool:
        """If work on the next screen was cancelled, finish it, so that no question is answered twice."""
        if behind := self._behind:
            self._advance()
        return behind

    def _advance(self) -> None:
        self.screen = self._next_screen()
        self._behind = False

    def _next_screen(self) -> Screen:
        parameters, targets, trial = self.parameters, self.log.header.targets, self.log.trial
        study, target = parameters.task == "study", None
        while study and trial < len(targets) and (target := self._roster.place(targets[trial])) is None:
            trial += 1
        answers = [answer for answer in self.log.in_force.values() if answer.trial == trial]
        limit = None if parameters.task == "find" else parameters.limit
        spent = limit is not None and len(answers) >= limit
        screen = Screen(
            stage="finished", trial=trial, trials=len(targets) if study else None, answered=len(answers),
            total=len(self.log.in_force), limit=limit, can_undo=bool(self.log.in_force),
        )  # fmt: skip
        if (study and trial >= len(targets)) or (self._asker.sampler and spent):
            return replace(screen, trial=max(0, min(trial, len(targets) - 1)))
        self._asker.learn(trial, answers)
        if parameters.task != "find" and parameters.instructions.strip() and not self.log.begun:
            return replace(screen, stage="instructions")
        if answers and (last := answers[-1]).response == "found" and last.chosen:
            shown = self._roster.places([last.chosen])
            screen = replace(screen, outcome="wrong" if last.correct is False else "found")
            return replace(screen, stage="found", shown=shown, reference=target)
        if spent and self.search:
            shown = tuple(self.search.best())
            return replace(screen, stage="found", shown=shown, reference=target, outcome="limit")
        question = self._question = self._asker.ask(answers, target)
        return replace(screen, stage="question", shown=question.shown, reference=question.reference)


class _Loaded(NamedTuple):
    catalogue: Catalogue
    items: Collection | None = None
    features: FeatureInfo | None = None


def _load(parameters: LabelParameters) -> _Loaded:
    catalogue = catalogue_for(parameters)
    if parameters.task != "collect":
        require_model(parameters, catalogue)
        catalogue, items = collection_for(parameters)
        return _Loaded(catalogue, items, features_of(parameters, catalogue, items))
    if len(catalogue) <= parameters.choices:
        raise ParameterError(
            f"A reference and {parameters.choices} choices need {parameters.choices + 1} items, and there "
            f"are {len(catalogue)}. Add items or offer fewer choices.",
            "choices",
        )
    return _Loaded(catalogue)


def _targets(catalogue: Catalogue, parameters: LabelParameters) -> list[Item]:
    if parameters.task != "study":
        return []
    if parameters.trials > len(catalogue):
        raise ParameterError(
            f"There are only {len(catalogue)} items to be targets. Set fewer trials.", "trials"
        )
    places = study_targets(catalogue, parameters)
    return [Item(index=at, key=str(catalogue.keys[at]), name=str(catalogue.names[at])) for at in places]
