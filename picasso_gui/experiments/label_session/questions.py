"""Where questions come from: a search, or a sample of the whole collection."""

import hashlib
import heapq
import operator
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Ints
from picasso_gui.experiments.label import LabelParameters
from picasso_gui.experiments.label_session.file_format import Answer, SessionLog
from picasso_gui.experiments.label_session.items import ItemIndex
from picasso_gui.experiments.label_session.snapshots import key_blocks
from picasso_gui.files.collections import Catalogue
from picasso_gui.progress import report
from picasso_gui.search.collection import Collection
from picasso_gui.search.search import Search

REPEAT_GAP = 2
"""At least this many questions come between one and its repeat."""


class Question(NamedTuple):
    reference: int | None
    shown: tuple[int, ...]
    repeat_of: int | None = None


def seed_from(*parts: object) -> int:
    """The same number on every machine and with every version of numpy."""
    text = "\n".join(map(str, parts)).encode(errors="backslashreplace")
    return int.from_bytes(hashlib.sha256(text).digest()[:7])


def study_targets(catalogue: Catalogue, parameters: LabelParameters) -> list[int]:
    """Drawn by key, so the order of the items does not matter and an added one seldom changes the draw."""
    lots = (
        (seed_from(parameters.seed, key), place)
        for start, keys in key_blocks(catalogue.keys)
        for place, key in enumerate(keys, start)
    )
    return [place for _, place in heapq.nsmallest(parameters.trials, lots)]


def search_for(items: Collection, parameters: LabelParameters, seed: int = 0) -> Search:
    listed = parameters.listed or parameters.task != "find"
    claims = listed and parameters.task != "collect"
    choices = min(parameters.choices, len(items))
    return Search(
        items, choices=choices, seed=seed, normalise=parameters.normalise, listed=listed, claims=claims
    )


class Sampler:
    """Draws a reference and its choices. Balanced, it takes the items that have had each role least often."""

    def __init__(self, count: int, parameters: LabelParameters, rng: np.random.Generator) -> None:
        self._choices, self._balanced, self._rng = parameters.choices, parameters.sampling == "balanced", rng
        self._as_reference, self._as_choice = np.zeros((2, count), np.int32)

    def count(self, reference: int | None, shown: Sequence[int], step: int) -> None:
        if self._balanced:
            self._as_choice[list(shown)] += step
            if reference is not None:
                self._as_reference[reference] += step

    def draw(self) -> tuple[int, tuple[int, ...]]:
        (reference,) = self._rarest(self._as_reference, 1, [])
        shown = self._rarest(self._as_choice, self._choices, [reference])
        return reference, tuple(self._rng.permutation(shown).tolist())

    def _rarest(self, uses: Ints, wanted: int, taken: list[int]) -> list[int]:
        drawn: list[int] = []
        level = uses.min()
        while len(drawn) < wanted:
            rare = uses == level
            rare[taken] = False
            pool = np.flatnonzero(rare)
            drawn += self._rng.choice(pool, min(len(pool), wanted - len(drawn)), replace=False).tolist()
            level += 1
        return drawn


class Asker:
    """Picks each question: one that was undone, else a repeat that is due, else a new one."""

    def __init__(
        self,
        log: SessionLog,
        parameters: LabelParameters,
        roster: ItemIndex,
        count: int,
        items: Collection | None,
    ) -> None:
        self._log, self._parameters, self._roster, self._items = log, parameters, roster, items
        self.search: Search | None = None
        # Two people, or two rounds of collecting, should not get the same questions.
        anonymous = parameters.task == "collect" or (
            parameters.task == "study" and not parameters.participant
        )
        who = log.header.id if anonymous else parameters.participant
        self._rng = np.random.default_rng(seed_from(parameters.seed, who, len(log.answers)))
        self.sampler = Sampler(count, parameters, self._rng) if items is None else None
        self._learnt: list[Answer] = []
        self._trial = -1

    def learn(self, trial: int, answers: list[Answer]) -> None:
        """Bring the search or the sampler in line with the trial's answers in force."""
        if trial != self._trial:
            if self._items is not None:
                self.search = search_for(self._items, self._parameters, int(self._rng.integers(2**62)))
            self._trial, self._learnt = trial, []
        while len(self._learnt) > len(answers) or not all(map(operator.is_, self._learnt, answers)):
            self._weigh(self._learnt[-1], -1)
            self._learnt.pop()
        for answer in answers[len(self._learnt) :]:
            if len(answers) > len(self._learnt) + 1:
                report("Replaying the answers", len(self._learnt) / len(answers))
            self._weigh(answer, +1)
            self._learnt.append(answer)

    def ask(self, answers: list[Answer], target: int | None) -> Question:
        return self._brought_back() or self._repeat(answers) or self._new(target)

    def lookahead_job(self, question: Question) -> Callable[[], Iterator[int]]:
        """Works on copies, so that the questions can go on meanwhile."""
        shared, (reference, shown, _) = {id(self._items): self._items}, question
        search, sampler = deepcopy((self.search, self.sampler), dict(shared))

        def upcoming() -> Iterator[int]:
            if sampler:
                sampler.count(reference, shown, +1)
                following, choices = sampler.draw()
                yield from (following, *choices)
            for position in range(len(shown) if search else 0):
                report("Looking ahead")
                future = deepcopy(search, dict(shared))
                assert future
                future.observe(shown, position)
                yield from future.ask()

        return upcoming

    def _weigh(self, answer: Answer, step: int) -> None:
        if self.sampler and answer.repeat_of is None:
            self.sampler.count(self._roster.place(answer.reference), self._roster.places(answer.shown), step)
        elif self.search and (evidence := self._roster.evidence(answer)):
            if step > 0:
                self.search.observe(*evidence)
                return
            # The search may have skips of its own to take back first.
            count = len(self.search.history)
            while len(self.search.history) == count:
                self.search.undo()

    def _brought_back(self) -> Question | None:
        undone = self._log.brought_back
        if not (undone and undone.trial == self._trial and self._roster.has_all(undone)):
            return None
        return Question(
            self._roster.place(undone.reference), self._roster.places(undone.shown), undone.repeat_of
        )

    def _repeat(self, answers: list[Answer]) -> Question | None:
        """An earlier question of this trial, whenever repeats have fallen below their share."""
        repeated = {answer.repeat_of for answer in self._log.in_force.values()} - {None}
        due = self._parameters.repeats * (len(self._log.in_force) + 1) + 1e-9 >= len(repeated) + 1
        if self._parameters.task == "find" or not due:
            return None
        for place in self._rng.permutation(max(0, len(answers) - REPEAT_GAP)):
            first = answers[place]
            fresh = first.repeat_of is None and first.id not in repeated
            if fresh and first.response == "choice" and self._roster.has_all(first):
                shown = tuple(self._rng.permutation(self._roster.places(first.shown)).tolist())
                return Question(self._roster.place(first.reference), shown, first.id)
        return None

    def _new(self, target: int | None) -> Question:
        if self.search:
            return Question(target, self.search.ask())
        assert self.sampler
        return Question(*self.sampler.draw())
