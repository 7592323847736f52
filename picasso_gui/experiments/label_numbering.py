"""One numbering of the items of several sessions, which must be about one collection."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from picasso_gui.errors import InputError
from picasso_gui.experiments.label_census import with_keys
from picasso_gui.experiments.label_items import Roster, parameters_of
from picasso_gui.experiments.label_log import Census, Item, Numbering, SessionLog
from picasso_gui.experiments.label_recognition import Recognition, keys_disagree, recognise, unused_key
from picasso_gui.experiments.sources import catalogue_for
from picasso_gui.files.roles import is_table
from picasso_gui.notes import listed, of_file
from picasso_gui.progress import track


class Common(NamedTuple):
    number: int
    key: str


class CommonNumbering:
    """Items are numbered, and keyed, as in the oldest session that has them."""

    def __init__(self, logs: Sequence[SessionLog]) -> None:
        self._first, self._numbering = logs[0], Numbering(logs[0])
        self._may_differ = len({(log.header.items.digest, log.absolute_source) for log in logs}) > 1 or (
            len({log.header.items.has_values for log in logs}) > 1
        )
        self._known = self._censuses_of(self._first)
        self.notes: list[str] = []
        self.items: list[dict[str, Common]] = []
        """For each session, by its own keys."""
        for log in track("Matching the sessions", logs):
            keys = {} if log is self._first else self._common_keys(log)
            self.items.append({key: self._common(item, keys, log) for key, item in log.items.items()})

    def _common(self, item: Item, keys: dict[str, str], log: SessionLog) -> Common:
        key = keys.get(item.key, item.key)
        return Common(self._numbering.index(key, item.index, log.header.items), key)

    def _censuses_of(self, log: SessionLog) -> list[Census]:
        """A version 1 session recorded no values, so its table is asked for them, if it can be found."""
        if self._may_differ and not log.censuses[-1].has_values:
            with suppress(InputError, OSError):
                if is_table((parameters := parameters_of(log)).data):
                    return [*log.censuses, Roster(log, catalogue_for(parameters), parameters).census]
        return list(log.censuses)

    def _common_keys(self, log: SessionLog) -> dict[str, str]:
        censuses, keys = self._censuses_of(log), dict[str, str]()
        if censuses == self._known and censuses[-1].has_values:
            return keys
        for census in reversed(censuses):
            if keys and keys.keys() >= set(census.keys):
                continue
            recognition, used = recognise(self._known, census), set(keys.values())
            if census is censuses[-1]:
                self._require_same_items(log, census, recognition)
                self._note_changes(log, recognition)
            for own, common in zip(census.keys, recognition.keys, strict=True):
                keys.setdefault(own, unused_key(common, used) if common in used else common)
            if (
                seen := with_keys(census, [keys[own] for own in census.keys])
            ).keys and seen not in self._known:
                self._known.insert(0, seen)
        return keys

    def _require_same_items(self, log: SessionLog, census: Census, recognition: Recognition) -> None:
        first, known = self._first, self._known[-1]
        is_namesake = first.source == log.source
        if not (known.keys and census.keys):
            is_same = (is_namesake or known.digest == census.digest) and not keys_disagree(known, census)
        else:
            is_same = 2 * recognition.found >= min(len(known.keys), len(census.keys))
            if not (known.rows and census.rows):
                is_same |= is_namesake and recognition.found > 0
                if is_same and not is_namesake and census.keys == census.names:
                    # Any table may have the IDs 1, 2, 3 or S01, S02.
                    is_same = not all(any(map(str.isdigit, name)) for name in census.names)
                    self.notes.append(f"{log.source} is taken for {first.source}, by its items' names alone.")
        if not is_same:
            other = "another version of it" if is_namesake else log.source
            raise InputError(
                f"{first.name} is about {first.source} and {log.name} about {other}, with other items, so "
                "their item numbers cannot be mixed. Put each collection's sessions in a folder of their own."
            )

    def _note_changes(self, log: SessionLog, recognition: Recognition) -> None:
        known, present = self._known[-1], set(recognition.keys)
        absent = [name for key, name in zip(known.keys, known.names, strict=True) if key not in present]
        notes = [f"Of the items of {self._first.name}, it lacks {listed(absent)}."] * bool(absent and present)
        self.notes += of_file(log.name, [*recognition.notes, *notes])
