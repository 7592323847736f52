"""Matching a session to its items as they are today, wherever they have moved and whatever was added.

Giving items the keys under which they are known already, whatever has been done to their collection.

Which features a search runs on. A session keeps to those that it began with.
"""

import itertools
import os
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from picasso_gui.errors import InputError
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_session.file_format import (
    Answer,
    Census,
    FeatureInfo,
    Item,
    Numbering,
    Place,
    SessionLog,
)
from picasso_gui.experiments.label_session.linkage import Links, Records, link
from picasso_gui.experiments.label_session.snapshots import census_of, key_blocks, version_1_keys, with_keys
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.files.collections import KEY_SEPARATOR, Catalogue
from picasso_gui.files.collections.dinov2 import Descriptor, find_model
from picasso_gui.notes import counted, listed
from picasso_gui.search.collection import Collection


class Recognition(NamedTuple):
    keys: list[str]
    """For each listed item, the key that it is known by, or else one that no known item has."""
    found: int
    notes: tuple[str, ...]


def recognise(known: Sequence[Census], new: Census) -> Recognition:
    """`known` is oldest first. An item is looked for as it was last seen."""
    found: dict[int, str] = {}
    seen: set[str] = set()
    notes: list[str] = []
    for old in reversed(known):
        if not seen.issuperset(old.keys):
            links = _links(old, new)
            links = {i: j for i, j in links.items() if old.keys[i] not in seen and j not in found}
            found |= {j: old.keys[i] for i, j in links.items()}
            notes += _notes(old, new, links)
            seen.update(old.keys)
    keys = [found[j] if j in found else unused_key(key, seen) for j, key in enumerate(new.keys)]
    return Recognition(keys, len(found), tuple(dict.fromkeys(notes)))


def unused_key(key: str, taken: Container[str]) -> str:
    others = (f"{key}{KEY_SEPARATOR}new{number}" for number in itertools.count(1))
    return next(each for each in itertools.chain([key], others) if each not in taken)


def keys_disagree(old: Census, new: Census) -> bool:
    """For collections too large to list: whether the sampled items that share a key are mostly others."""
    if not (old.sample and new.sample):
        return False
    before, after = old.sample.keys, new.sample.keys
    kept = sum(before[i] == after[j] for i, j in _links(old.sample, new.sample).items())
    return 2 * kept < len(set(before) & set(after))


def names_disagree(old: Census, new: Census, keys: Sequence[str]) -> bool:
    """Whether most of the names that both have stand for other items, as in two folders of 1.png, 2.png…

    `keys` are those of `new`, as they were recognised.
    """
    before, after = set(old.keys), set(keys)
    gone = {name for key, name in zip(old.keys, old.names, strict=True) if key not in after}
    arrived = {name for key, name in zip(keys, new.names, strict=True) if key not in before}
    return 2 * len(gone & arrived) > len(set(old.names) & set(new.names))


def _links(old: Census, new: Census) -> Links:
    if old.rows and new.rows:
        named = old.rows.named and new.rows.named
        sides = (
            Records(names if named else [""] * len(names), rows.checksum_list(), rows.value_array())
            for names, rows in ((old.names, old.rows), (new.names, new.rows))
        )
        return link(*sides)
    places = {key: place for place, key in enumerate(new.keys)}
    # With no values on record, only their order tells namesakes apart.
    is_in_order = old.names == new.names[: len(old.names)]
    unsure = set() if is_in_order else _namesakes(old) | _namesakes(new)
    pairs = enumerate(zip(old.keys, old.names, strict=True))
    return {i: places[key] for i, (key, name) in pairs if key in places and name not in unsure}


def _namesakes(census: Census) -> set[str]:
    """The names that several items have, and that their keys rest on."""
    pairs = zip(census.keys, census.names, strict=True)
    uses = Counter(name for key, name in pairs if key.partition(KEY_SEPARATOR)[0] == name)
    return {name for name, count in uses.items() if count > 1}


def _notes(old: Census, new: Census, links: Links) -> list[str]:
    if not (old.rows and new.rows):
        guessed = sorted(_namesakes(old) & {old.names[i] for i in links})
        return [f"Items that share a name are matched by their order: {listed(guessed)}."] * bool(guessed)
    notes = []
    renamed = [f"{old.names[i]} → {new.names[j]}" for i, j in links.items() if old.names[i] != new.names[j]]
    if renamed and old.rows.named and new.rows.named:
        notes.append(f"{counted(len(renamed), 'item')} renamed, and known by the values: {listed(renamed)}.")
    before, after = old.rows.checksum_list(), new.rows.checksum_list()
    changed = [new.names[j] for i, j in links.items() if before[i] != after[j]]
    if 2 * len(changed) > len(new.names):
        notes.append("Most items have other values now, and are known by their names or remaining values.")
    elif changed:
        notes.append(f"The values have changed for {listed(changed)}.")
    return notes


class ModelMissingError(InputError):
    """DINOv2 is called for, and is not on this machine."""


def require_model(parameters: LabelParameters, catalogue: Catalogue) -> None:
    if catalogue.features is None and parameters.descriptor == "dinov2" and not find_model(parameters.model):
        raise ModelMissingError(
            "This was set up with DINOv2, which is not on this machine. Download it, give a model folder "
            "(--model), or go on with the weaker colour and gradients (--descriptor plain)."
        )


def features_of(parameters: LabelParameters, catalogue: Catalogue, items: Collection) -> FeatureInfo:
    dimensions = items.features.shape[1]
    if catalogue.features is not None:
        return FeatureInfo(kind="stored", dimensions=dimensions)
    has_model = parameters.descriptor != "plain" and find_model(parameters.model) is not None
    return FeatureInfo(kind="dinov2" if has_model else "plain", dimensions=dimensions)


def descriptor_used(log: SessionLog, parameters: LabelParameters) -> Descriptor:
    """What the session last ran on. Version 1 recorded only what was asked for."""
    if log.features and (kind := log.features[-1].kind) != "stored":
        return kind
    return "dinov2" if parameters.descriptor == "auto" and "model" in log.paths else parameters.descriptor


def descriptor_to_resume(log: SessionLog, parameters: LabelParameters) -> Descriptor:
    """As before, except that DINOv2 is welcome in a Find, and in a Study that has no answers yet."""
    used = descriptor_used(log, parameters)
    may_improve = parameters.descriptor == "auto" and (parameters.task == "find" or not log.answers)
    return "auto" if used == "plain" and may_improve else used


def feature_notes(log: SessionLog, now: FeatureInfo | None) -> list[str]:
    if now and log.features and now != log.features[-1]:
        return [f"The answers so far were given on {log.features[-1]}. The search now runs on {now}."]
    if now and log.answers and not log.features and now.kind != "stored":
        return [f"The session does not say which features it began with. The search now runs on {now}."]
    return []


PATHS = ("data", "extras", "model")
Evidence = tuple[tuple[int, ...], int | None]


class ItemIndex:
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
