"""Matching a session to its items as they are today, wherever they have moved and whatever was added."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_log import Answer, Census, Item, Place, SessionLog
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.files.catalogue import Catalogue
from picasso_gui.progress import track

MAX_LISTED = 50_000
"""A larger collection's keys are not copied into each session."""
Evidence = tuple[tuple[int, ...], int | None]


def key_blocks(catalogue: Catalogue) -> Iterator[tuple[int, Sequence[str]]]:
    for start in track("Matching the items", range(0, len(catalogue), 10_000)):
        yield start, catalogue.keys[start : start + 10_000]


def census_of(catalogue: Catalogue) -> Census:
    digest = hashlib.sha256()
    for _, keys in key_blocks(catalogue):
        digest.update("\n".join([*keys, ""]).encode(errors="backslashreplace"))
    if catalogue.features is not None:  # Tables with no names all have the same keys.
        digest.update(catalogue.features[:16].astype("<f8").tobytes())
    listed = list(catalogue.keys) if len(catalogue) <= MAX_LISTED else []
    return Census(count=len(catalogue), digest=digest.hexdigest()[:16], keys=listed)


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


class Roster:
    """Translates between logged items and positions in today's catalogue."""

    def __init__(self, log: SessionLog, catalogue: Catalogue, census: Census | None = None) -> None:
        self._catalogue, self._census = catalogue, census or census_of(catalogue)
        self._numbering, used = Numbering(log), log.items
        known = self._numbering.known
        self._places = {
            key: place
            for start, keys in (key_blocks(catalogue) if known else ())
            for place, key in enumerate(keys, start)
            if key in known
        }
        if known and not self._places:
            raise InputError(
                f"None of the items of {log.path.name}, such as {next(iter(known))}, is among these. "
                "Open it with the items it was made with."
            )
        missing = [used[key].name if key in used else key for key in known if key not in self._places]
        self.notes = [_missing_note(missing)] if missing else []

    def item(self, place: int) -> Item:
        key = str(self._catalogue.keys[place])
        self._places[key] = place
        index = self._numbering.index(key, place, self._census)
        return Item(index=index, key=key, name=str(self._catalogue.names[place]))

    def place(self, item: Item | None) -> int | None:
        return self._places.get(item.key) if item else None

    def places(self, items: Sequence[Item]) -> tuple[int, ...]:
        """Those of `items` that are still there."""
        return tuple(self._places[item.key] for item in items if item.key in self._places)

    def has_all(self, answer: Answer) -> bool:
        return all(item.key in self._places for item in answer.items)

    def evidence(self, answer: Answer) -> Evidence | None:
        """What `Search.observe` should learn from an answer, if anything. A repeat would count twice."""
        shown, chosen = self.places(answer.shown), self.place(answer.chosen)
        if answer.repeat_of is not None or len(shown) < 2 or answer.response in ("skip", "found"):
            return None
        if answer.response == "neither":
            return shown, None
        return None if chosen is None else (shown, shown.index(chosen))


def places_of(parameters: LabelParameters, session: Path) -> dict[str, Place]:
    return {name: _place(path.resolve(), session.resolve()) for name, path in parameters.paths().items()}


def parameters_of(log: SessionLog, moved: Mapping[str, Path | None] | None = None) -> LabelParameters:
    """The session's parameters, with each path where it is today. `moved` gives those that are known."""
    given = {name: path for name, path in (moved or {}).items() if path}
    paths = {name: _locate(place, log.path) for name, place in log.paths.items()} | given
    for name, path in list(paths.items()):
        if name not in given and not _exists(path):
            beside = given.get("data", log.path).parent / path.name
            if not _exists(beside) and name != "model":
                raise InputError(
                    f"{log.path.name} needs {log.paths[name].absolute}, which is missing. Put it back, or say "
                    f"where it is: picasso-gui label {'' if name == 'data' else f'--{name} '}PATH --session "
                    f"{log.path.name}"
                )
            paths[name] = beside
    if "model" in paths and not _exists(paths["model"]):
        del paths["model"]
    values = log.header.parameters | paths | {"task": log.header.task, "participant": log.header.participant}
    try:
        return LabelParameters.checked({k: v for k, v in values.items() if k in LabelParameters.model_fields})
    except ParameterError as error:
        raise InputError(f"{log.path.name}: Line 1 is damaged. {error}") from None


def _place(path: Path, session: Path) -> Place:
    relative = os.path.relpath(path, session.parent) if path.drive == session.drive else path
    return Place(relative=Path(relative).as_posix(), absolute=path.as_posix())


def _locate(place: Place, session: Path) -> Path:
    """Where it is if it moved along with the session, else where it was."""
    along, fixed = Path(os.path.normpath(session.resolve().parent / place.relative)), Path(place.absolute)
    found = [path for path in (along, fixed) if _exists(path)]
    return next((path for path in found if path.name == fixed.name), found[0] if found else fixed)


def _missing_note(names: list[str]) -> str:
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return (
        f"Missing since the session began: {', '.join(names[:10])}{more}. Their answers are still exported."
    )


def _exists(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (Path.exists raises on another user's folder)
