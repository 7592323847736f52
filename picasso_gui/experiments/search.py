"""A PICASSO search with simulated answers, one frame an answer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from picasso_gui.arrays import Bools, Floats, Ints
from picasso_gui.experiments.base import Experiment, Frame
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.search_parameters import SearchParameters
from picasso_gui.experiments.search_views import Atlas, Belief, belief_of
from picasso_gui.experiments.search_worlds import world_for
from picasso_gui.files.writing import csv_bytes
from picasso_gui.progress import report
from picasso_gui.search.answers import SimulatedAnswerer
from picasso_gui.search.collection import Collection
from picasso_gui.search.search import Search
from picasso_gui.search.selection import Distilled
from picasso_gui.search.strategies import TwoPhases
from picasso_gui.search.subspace import subspace_of

_TRAIL, _TRAIL_STEP = 6, 4


@dataclass(frozen=True, eq=False)
class SearchRun:
    """What the frames of a run share. The logs only grow, and a frame reads them up to its own answer."""

    items: Collection
    atlas: Atlas
    group_names: list[str]
    target: int
    tau: float | None
    history: list[tuple[tuple[int, ...], int]]
    errors: Floats
    """The estimate's distance from the target after 0, 1, … answers, in spreads of the target's subspace."""
    ranks: Ints
    """The target's place among the items, by probability. Ties count against it, unless they are copies."""

    @property
    def target_group(self) -> int:
        return int(self.items.group_index[self.target])


@dataclass(frozen=True, kw_only=True, eq=False)
class SearchFrame(Frame):
    run: SearchRun
    answers: int
    localising_answers: int
    posterior: Floats
    candidates: Bools
    scores: Floats | None
    """Distilled PICASSO's r."""
    subspace: int | None
    pair: tuple[int, int] | None
    """The last answer: the closer item, then the farther."""
    belief: Belief | None
    trail: tuple[Belief, ...]
    best: int
    stop: str
    """Why the run ends here; empty if it goes on."""

    @property
    def nbytes(self) -> int:
        return super().nbytes + (self.belief.particles.nbytes if self.belief else 0)


def frames(parameters: SearchParameters) -> Iterator[SearchFrame]:
    items, atlas = world_for(parameters)
    target = _target(parameters, len(items))
    search, answerer = _search(parameters, items), _answerer(parameters, items, target)
    phases = search.strategy
    assert isinstance(phases, TwoPhases)
    run = SearchRun(
        items,
        atlas,
        items.group_names,
        target,
        parameters.tau if parameters.strategy == "bayesian" else None,
        search.history,
        errors=np.zeros(parameters.limit + 1),
        ranks=np.zeros(parameters.limit + 1, int),
    )
    home = subspace_of(items, run.target_group)
    copies = home.members[(home.points == home.points[home.rows(target)]).all(axis=1)]
    beliefs: list[Belief] = []
    pair = None
    while True:
        answers, logs = len(search.history), phases.item_log_posterior
        run.errors[answers] = np.linalg.norm((search.estimate - items.features[target]) / home.spread)
        run.ranks[answers] = 1 + (logs >= logs[target]).sum() - (logs[copies] >= logs[target]).sum()
        if phases.localiser:
            beliefs.append(belief_of(phases.localiser, pair if beliefs else None))
        stop = _stop_reason(parameters, phases, answers, len(beliefs) - 1)
        selector = phases.selector
        yield SearchFrame(
            caption=_caption(run, phases, answers, stop),
            run=run,
            answers=answers,
            localising_answers=max(len(beliefs) - 1, 0),
            posterior=selector.posterior,
            candidates=selector.candidates,
            scores=selector.scores.copy() if isinstance(selector, Distilled) else None,
            subspace=selector.choice,
            pair=pair,
            belief=beliefs[-1] if beliefs else None,
            trail=tuple(beliefs[:-1:_TRAIL_STEP][-_TRAIL:]),
            best=int(logs.argmax()),
            stop=stop,
        )
        if stop:
            return
        report("Searching")
        shown = search.ask()
        search.tell(chosen := answerer(shown))
        pair = shown[chosen], shown[1 - chosen]


def _target(parameters: SearchParameters, count: int) -> int:
    if parameters.target is None:
        return int(np.random.default_rng([parameters.seed, 2]).integers(count))
    if parameters.target >= count:
        raise ParameterError(f"There is no item {parameters.target}. Choose 0 to {count - 1}.", "target")
    return parameters.target


def _search(parameters: SearchParameters, items: Collection) -> Search:
    same_names = {"strategy", "seed", "rho", "gamma", "tau", "pairs", "localiser", "delta"}
    return Search(items, T=parameters.comparisons, **parameters.model_dump(include=same_names))


def _answerer(parameters: SearchParameters, items: Collection, target: int) -> SimulatedAnswerer:
    rho = parameters.rho if parameters.true_rho is None else parameters.true_rho
    gamma = parameters.gamma if parameters.true_gamma is None else parameters.true_gamma
    return SimulatedAnswerer(items, target, rho=rho, gamma=gamma, seed=parameters.seed)


def _stop_reason(parameters: SearchParameters, phases: TwoPhases, answers: int, localising: int) -> str:
    if phases.localiser and not phases.localiser.space.rank:
        return "the subspace is a single point"
    if localising >= parameters.answers:
        return "all answers given"
    return "reached the most answers allowed" if answers >= parameters.limit else ""


def _caption(run: SearchRun, phases: TwoPhases, answers: int, stop: str) -> str:
    selector, rank = phases.selector, run.ranks[answers]
    lead = f"After {answers:,} simulated answer{'s' * (answers != 1)}"
    if selector.choice is None:
        if stop:
            return f"{lead}, the most allowed, no subspace has been chosen."
        if isinstance(selector, Distilled):
            plan = f"{selector.comparisons:,} comparisons for each of {selector.subspaces:,}"
            return f"{lead}: finding the subspace, with {plan}."
        left = selector.candidates.sum()
        return f"{lead}: finding the subspace, with {left:,} of {selector.subspaces:,} in the running."
    chosen, true = run.group_names[selector.choice], run.group_names[run.target_group]
    if selector.choice != run.target_group:
        return f"{lead}: chose the wrong subspace, “{chosen}”. The target is in “{true}”."
    place = f"ranks {rank:,} of {len(run.items):,}"
    if stop:
        return f"{lead}: the target, {run.items.name(run.target)}, {'is found: it ' * int(rank == 1)}{place}."
    return f"{lead}: localising{f' in subspace “{chosen}”' * (selector.subspaces > 1)}. The target {place}."


def summary(frame: SearchFrame) -> dict[str, object]:
    run = frame.run
    return {
        "answers": frame.answers,
        "subspace_answers": frame.answers - frame.localising_answers,
        "subspace": None if frame.subspace is None else run.group_names[frame.subspace],
        "target_subspace": run.group_names[run.target_group],
        "target": run.target,
        "best": frame.best,
        "target_rank": int(run.ranks[frame.answers]),
        "found": bool(run.ranks[frame.answers] == 1),
        "error": float(run.errors[frame.answers]),
        "spread": subspace_of(run.items, run.target_group).spread,
        "stop": frame.stop or None,
    }


def outputs(frame: SearchFrame) -> Iterator[tuple[str, bytes]]:
    run = frame.run
    answers = (
        (number, *shown, shown[chosen], run.errors[number], run.ranks[number])
        for number, (shown, chosen) in enumerate(run.history[: frame.answers], 1)
    )
    yield "answers.csv", csv_bytes(("answer", "left", "right", "winner", "error", "target_rank"), answers)
    subspaces = zip(run.group_names, frame.posterior, strict=True)
    yield "subspaces.csv", csv_bytes(("subspace", "posterior"), subspaces)


EXPERIMENT = Experiment(SearchParameters, frames, summary, outputs, pace=4)
