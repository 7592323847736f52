"""What a session needs besides, once a person sits in front of it."""

from collections.abc import Callable, Iterator
from copy import deepcopy

from picasso_gui.experiments.label_session import Session
from picasso_gui.progress import report

_MOST_SHOWN = 9
_MOST_COPIED = 20_000


class Sitting(Session):
    def claim_guess(self, item: int, response_time: float) -> None:
        """Say "that's it" of a best guess. It is logged as one more choice of the open question."""
        question = self._question
        if item not in question.shown:
            self._question = question._replace(
                shown=(*question.shown[: _MOST_SHOWN - 1], item), repeat_of=None
            )
        try:
            self.answer("found", self._question.shown.index(item), response_time)
        finally:
            self._question = question

    def foresight(self) -> Callable[[], Iterator[int]]:
        """A job for another thread: the items that the next question shows, for each possible choice."""
        if self.screen.stage != "question" or len(self.catalogue) > _MOST_COPIED:
            return lambda: iter(())
        shared, (reference, shown, _) = {id(self._items): self._items}, self._question
        search, sampler = deepcopy((self.search, self._sampler), dict(shared))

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
