"""Matching a session to its items as they are today, wherever they have moved and whatever was added."""

import os
from collections.abc import Container, Mapping, Sequence
from pathlib import Path

from picasso_gui.errors import InputError
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_census import census_of, key_blocks, with_keys
from picasso_gui.experiments.label_features import descriptor_to_resume, descriptor_used
from picasso_gui.experiments.label_log import Answer, Item, Numbering, Place, SessionLog
from picasso_gui.experiments.label_migration import version_1_keys
from picasso_gui.experiments.label_recognition import keys_disagree, names_disagree, recognise
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.files.collections.catalogue import Catalogue
from picasso_gui.notes import listed

PATHS = ("data", "extras", "model")
Evidence = tuple[tuple[int, ...], int | None]


class Roster:
    """Translates between logged items and positions in today's catalogue."""

    def __init__(self, log: SessionLog, catalogue: Catalogue, parameters: LabelParameters) -> None:
        self._names, self._keys, self._numbering = catalogue.names, catalogue.keys, Numbering(log)
        self.census = census_of(catalogue)
        """Today's items, under the keys by which the session knows them."""
        self.notes = self._recognise(log, catalogue, parameters) if log.censuses != [self.census] else []
        known = {key: name for each in log.censuses for key, name in zip(each.keys, each.names, strict=True)}
        known |= {key: item.name for key, item in log.items.items()}
        self._places = {
            key: place
            for start, keys in (key_blocks(self._keys) if known else ())
            for place, key in enumerate(keys, start)
            if key in known
        }
        if known and (not self._places or keys_disagree(log.header.items, self.census)):
            raise InputError(
                f"None of the items of {log.path.name}, such as “{next(iter(known.values()))}”, is among "
                "these with its picture or values. Open it with the items it was made with."
            )
        if catalogue.has_pictures and names_disagree(log.censuses[-1], self.census, self.census.keys):
            raise InputError(
                f"Most of these pictures are not those that {log.path.name} knows by the same names. "
                "Open it with the pictures it was made with."
            )
        if missing := [name for key, name in known.items() if key not in self._places]:
            lost = "Missing" if set(missing).isdisjoint(self.census.names) else "Missing or replaced"
            note = f"{lost} since the session began: {listed(missing)}. Their answers are still exported."
            self.notes.insert(0, note)

    def _recognise(self, log: SessionLog, catalogue: Catalogue, parameters: LabelParameters) -> list[str]:
        if self.census.has_values and not log.censuses[-1].has_values:
            self._keys = version_1_keys(log.header.items, set(log.items), catalogue, parameters)
            self.census = with_keys(self.census, self._keys)
        if not self.census.keys:
            return []
        self._keys, _, notes = recognise(log.censuses, self.census)
        self.census = with_keys(self.census, self._keys)
        return list(notes)

    def item(self, place: int) -> Item:
        key = str(self._keys[place])
        self._places[key] = place
        index = self._numbering.index(key, place, self.census)
        return Item(index=index, key=key, name=str(self._names[place]))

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
    given = {name: Path(path) for name, path in (moved or {}).items() if path}
    located = {name: _locate(log, name, given.get("data")) for name in log.paths if name not in given}
    paths = dict.fromkeys(PATHS) | located | given
    values = log.header.parameters | paths | {"task": log.header.task, "participant": log.header.participant}
    try:
        return LabelParameters.checked({k: v for k, v in values.items() if k in LabelParameters.model_fields})
    except ParameterError as error:
        raise InputError(f"{log.path.name}: Line 1 is damaged. {error}") from None


def parameters_to_resume(log: SessionLog, wanted: LabelParameters, named: Container[str]) -> LabelParameters:
    """Refuse what was asked for but cannot be, lest one participant's answers go into another's file."""
    parameters = parameters_of(log, wanted.paths())
    agrees = wanted.descriptor != "auto" and wanted.descriptor == descriptor_used(log, parameters)
    descriptor = (
        wanted.descriptor if "descriptor" in named or agrees else descriptor_to_resume(log, parameters)
    )
    parameters = parameters.changed(descriptor=descriptor)
    defaults = LabelParameters(task=wanted.task)
    for name, value in wanted:
        asked = name in named or value != ("find" if name == "task" else getattr(defaults, name))
        if asked and value != (had := getattr(parameters, name)):
            raise InputError(
                f"{log.path.name} was begun with {name} “{had}”, not “{value}”. Leave that out to resume it, "
                "or choose another session file."
            )
    return parameters


def _place(path: Path, session: Path) -> Place:
    relative = os.path.relpath(path, session.parent) if path.drive == session.drive else path
    return Place(relative=Path(relative).as_posix(), absolute=path.as_posix())


def _locate(log: SessionLog, name: str, data: Path | None) -> Path | None:
    place = log.paths[name]
    beside_data = [data.parent / Path(place.absolute).name] if data else []
    found = [*place.candidates(log.path), *filter(os.path.exists, beside_data)]
    if not found and name != "model":
        flag = "" if name == "data" else f"--{name} "
        raise InputError(
            f"{log.path.name} needs {place.absolute}, which is missing. Put it back, or say where it is: "
            f"picasso-gui label {flag}PATH --session {log.path.name}"
        )
    return found[0] if found else None
