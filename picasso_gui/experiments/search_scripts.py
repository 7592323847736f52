"""What a run searches and where its answers come from; and the run with a simulated answerer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.search_edits import Timeline
from picasso_gui.experiments.search_motion import target_path
from picasso_gui.experiments.search_parameters import SearchParameters
from picasso_gui.experiments.search_views import Portrait
from picasso_gui.experiments.search_worlds import World, world_for
from picasso_gui.experiments.sources import ItemsParameters
from picasso_gui.search.answers import DistanceAnswerer, SimulatedAnswerer
from picasso_gui.search.collection import Collection, row_blocks
from picasso_gui.search.models import is_normalised
from picasso_gui.search.search import Search
from picasso_gui.search.two_phases import TwoPhases

NORMALISE = {"auto": None, "yes": True, "no": False}
SUBSPACE_CHOSEN = "a subspace is chosen"
WAITING = "waiting for your answer"


class Answer(NamedTuple):
    shown: tuple[int, ...]
    chosen: int | None
    claimed: bool = False


@dataclass(frozen=True)
class Script:
    source: ItemsParameters
    world: World
    search: Search
    next_answer: Callable[[], Answer | str]
    """The next answer, or why there is none."""
    target: int | None
    portrait: Callable[[], Portrait | None]
    unlisted: Floats | None = None
    """The features of a target that is no item. `target` is then the item nearest to it."""
    tau: float | None = None
    recording: str = ""
    """What is being replayed; empty if the answers are simulated."""
    notes: tuple[str, ...] = ()
    path: tuple[int, ...] = ()
    """A moving target after each number of answers."""
    timeline: Timeline = field(default_factory=lambda: Timeline(()))

    @property
    def present_target(self) -> int | None:
        step = len(self.search.history)
        if self.path:
            return self.path[step]
        moved = self.timeline.last_move(step)
        return self.target if moved is None else self.timeline.moves[moved]


def simulation(parameters: SearchParameters) -> Script:
    whole = world = world_for(parameters)
    target = wanted = _target(parameters, len(whole.items))
    point = None
    if parameters.unlisted:
        if len(whole.items) < 3:
            raise ParameterError("Taking the target out would leave only one item to search.", "listed")
        world, point = whole.without(wanted), whole.items.features[wanted].astype(float)
        target = _nearest(world.items, point)
    search, timeline = _search(parameters, world.items), _timeline(parameters, len(world.items))
    answerer = _answerer(parameters, whole.items, wanted)
    claims, localising = parameters.claims, 0
    path: tuple[int, ...] = ()
    if parameters.moving:
        path = target_path(
            world.items,
            target,
            parameters.duration,
            parameters.drift,
            parameters.jump,
            parameters.seed,
            timeline.moves,
        )

    def next_answer() -> Answer | str:
        nonlocal localising
        step, now = len(search.history), script.present_target
        given, by_person = timeline.answers.get(step), timeline.person_answers(step)
        if step in timeline.moves:
            localising = 0
        # A person may go on answering for as long as they like.
        if stop := _stop_reason(parameters, search, -1 if given or by_person else localising):
            return stop
        localising += not isinstance(search.strategy, TwoPhases) or search.strategy.localiser is not None
        shown = search.ask()
        if now is not None and (path or step in timeline.moves):
            answerer.think_of(now)
        if given:
            return Answer(given.shown, given.shown.index(given.item), claims and given.item == now)
        if by_person:
            return WAITING
        if claims and now in shown:
            return Answer(shown, shown.index(now), claimed=True)
        # The answerer numbers the items as they were before the target was taken out.
        return Answer(shown, answerer(tuple(item + (point is not None and item >= wanted) for item in shown)))

    tau = parameters.tau if parameters.strategy == "bayesian" else None
    notes = whole.catalogue.notes if whole.catalogue else ()
    script = Script(
        parameters,
        world,
        search,
        next_answer,
        target,
        lambda: whole.portrait(wanted),
        point,
        tau,
        notes=notes,
        path=path,
        timeline=timeline,
    )
    return script


def _timeline(parameters: SearchParameters, count: int) -> Timeline:
    for edit in parameters.edits:
        if (item := max((edit.item, *edit.shown))) >= count:
            raise ParameterError(f"An edit names item {item}, but the items run from 0 to {count - 1}.")
        if edit.action == "target" and parameters.unlisted:
            raise ParameterError("A target that is not one of the items cannot be moved to one.", "listed")
    return Timeline(parameters.edits)


def _target(parameters: SearchParameters, count: int) -> int:
    if parameters.target is None:
        return int(np.random.default_rng([parameters.seed, 2]).integers(count))
    if parameters.target >= count:
        raise ParameterError(f"There is no item {parameters.target}. Choose 0 to {count - 1}.", "target")
    return parameters.target


def _nearest(items: Collection, point: Floats) -> int:
    blocks = row_blocks(*items.features.shape)
    return int(
        np.concatenate([np.linalg.norm(items.features[rows] - point, axis=1) for rows in blocks]).argmin()
    )


def _search(parameters: SearchParameters, items: Collection) -> Search:
    if parameters.strategy == "joint":
        options = parameters.model_dump(include={"seed", "choices", "listed"})
        options["goal"] = "item" if parameters.moving else parameters.goal
        options["forget"] = parameters.forget * parameters.moving
        return Search(items, normalise=NORMALISE[parameters.normalise], claims=parameters.claims, **options)
    same_names = {"strategy", "seed", "rho", "gamma", "tau", "pairs", "localiser", "delta"}
    return Search(items, T=parameters.comparisons, **parameters.model_dump(include=same_names))


def _answerer(
    parameters: SearchParameters, items: Collection, target: int
) -> SimulatedAnswerer | DistanceAnswerer:
    if parameters.answerer == "distance":
        # The answerer's eye does not change with the way that the search is told to compare.
        normalise = is_normalised(items.features.shape[1], None)
        return DistanceAnswerer(
            items.features, target, careless=parameters.careless, normalise=normalise, seed=parameters.seed
        )
    rho = parameters.rho if parameters.true_rho is None else parameters.true_rho
    gamma = parameters.gamma if parameters.true_gamma is None else parameters.true_gamma
    return SimulatedAnswerer(items, target, rho=rho, gamma=gamma, seed=parameters.seed)


def _stop_reason(parameters: SearchParameters, search: Search, localising: int) -> str:
    phases = search.strategy if isinstance(search.strategy, TwoPhases) else None
    localiser = phases.localiser if phases else None
    if parameters.moving:
        if len(search.history) >= parameters.duration:
            return "all answers given"
    elif parameters.goal == "subspace":
        if localiser or (not phases and search.subspace_posterior.max() >= 1 - parameters.tau):
            return SUBSPACE_CHOSEN
    elif localiser and not localiser.space.rank:
        return "the subspace is a single point"
    elif (localiser or parameters.unlisted) and localising >= parameters.answers:
        return "all answers given"
    return "reached the most answers allowed" if len(search.history) >= parameters.limit else ""
