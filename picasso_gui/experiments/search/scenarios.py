"""What a run searches and where its answers come from; and the run with a simulated answerer.

A target that drifts among the items of its subspace, and now and then jumps to another.

The items of a run, synthetic or from a source. The last ones are kept, so that a run restarts at once.

The recorded answers of a labelling session, as a run of the Search panel.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from picasso_gui.arrays import Floats
from picasso_gui.errors import InputError, require_memory
from picasso_gui.experiments.label_session.export import searches_in
from picasso_gui.experiments.label_session.questions import search_for
from picasso_gui.experiments.parameters import ParameterError
from picasso_gui.experiments.search.parameters import SearchParameters, Timeline
from picasso_gui.experiments.search.views import MapLayout, Portrait, map_layout
from picasso_gui.experiments.sources import ItemsParameters, collection_for
from picasso_gui.files.collections import Catalogue
from picasso_gui.progress import track
from picasso_gui.search.algorithms_1_and_2 import TwoPhases
from picasso_gui.search.answers import DistanceAnswerer, SimulatedAnswerer
from picasso_gui.search.collection import Collection, row_blocks
from picasso_gui.search.equation_1 import subspace_of
from picasso_gui.search.joint_answer_models import is_normalised
from picasso_gui.search.search import Search


def target_path(
    items: Collection,
    start: int,
    steps: int,
    drift: float,
    jump: int | None,
    seed: int,
    moves: Mapping[int, int] | None = None,
) -> tuple[int, ...]:
    """The target at first and after each answer: the item nearest to a wandering point.

    Along each principal component the point moves by `drift` deviations a step, and is drawn back just
    enough to keep the items' own spread (an autoregression of order 1). `moves` puts it on an item at a step.
    """
    rng, placed = np.random.default_rng([seed, 3]), {0: start, **(moves or {})}
    path: list[int] = []
    for step in track("Moving the target", range(steps + 1)):
        if step in placed or (jump and step % jump == 0):
            path.append(placed[step] if step in placed else _elsewhere(items, path[-1], rng))
            space = subspace_of(items, int(items.group_index[path[-1]]))
            places = space.points @ space.basis
            point = places[space.rows(path[-1])]
        elif drift and space.rank:
            push = drift * np.sqrt(space.variances) * rng.standard_normal(space.rank)
            point = np.sqrt(1 - drift**2) * point + push
            path.append(int(space.members[np.linalg.norm(places - point, axis=1).argmin()]))
        else:
            path.append(path[-1])
    return tuple(path)


def _elsewhere(items: Collection, item: int, rng: np.random.Generator) -> int:
    """An item of another subspace or, if there is only one, any item."""
    others = np.flatnonzero(items.group_index != items.group_index[item])
    return int(rng.choice(others if len(others) else len(items)))


_SIDE = 200


@dataclass(frozen=True, eq=False)
class Dataset:
    items: Collection
    catalogue: Catalogue | None = None

    @cached_property
    def layout(self) -> MapLayout:
        return map_layout(self.items)

    def portrait(self, item: int) -> Portrait | None:
        """None if the items have no pictures at all."""
        if not (self.catalogue and self.catalogue.has_pictures):
            return None
        try:
            pixels = self.catalogue.picture(item, _SIDE)
        except InputError:  # The file has gone. The run needs only its features.
            pixels = None
        return Portrait(self.catalogue.names[item], None if pixels is None else np.ascontiguousarray(pixels))

    def without(self, item: int) -> "Dataset":
        items, kept = self.items, np.delete(np.arange(len(self.items)), item)
        require_memory(2 * items.features.nbytes, "Taking the target out", "Use fewer items or features.")
        fewer = Collection(
            items.features[kept],
            None if items.groups is None else items.groups[kept],
            items.names and items.names[:item] + items.names[item + 1 :],
        )
        fewer.may_mix_units = items.may_mix_units
        return Dataset(fewer, self.catalogue and self.catalogue.subset(kept))


def synthetic_subspaces(subspaces: int, items: int, dimensions: int, rank: int, seed: int) -> Collection:
    """Section 3 of the paper: each subspace is a Gaussian with a random covariance of the given rank."""
    require_memory(items * (8 * dimensions + 100), "This world", "Use fewer items or dimensions.")
    rng = np.random.default_rng([seed, 1])
    features = np.empty((items, dimensions), np.float32)
    for group in track("Making the world", range(subspaces)):
        # Scaled so that a subspace's spread is about 1, and γ means the same at any d and rank.
        factor = rng.standard_normal((rank, dimensions)) / np.sqrt(dimensions + rank)
        members = features[group::subspaces]
        for rows in track("Making the world", row_blocks(*members.shape)):
            members[rows] = rng.standard_normal((len(members[rows]), rank)) @ factor
    world = Collection(features, 1 + np.arange(items) % subspaces)
    world.may_mix_units = False
    return world


def dataset_for(parameters: SearchParameters) -> Dataset:
    if parameters.data or parameters.world == "drawn":
        return dataset_of(*collection_for(parameters))
    rank = parameters.rank or max(parameters.dimensions // 2, 1)
    return _synthetic(parameters.subspaces, parameters.items, parameters.dimensions, rank, parameters.seed)


@lru_cache(maxsize=1)
def dataset_of(catalogue: Catalogue, items: Collection) -> Dataset:
    return Dataset(items, catalogue)


@lru_cache(maxsize=1)
def _synthetic(*recipe: int) -> Dataset:
    return Dataset(synthetic_subspaces(*recipe))


NORMALISE = {"auto": None, "yes": True, "no": False}
SUBSPACE_CHOSEN = "a subspace is chosen"
WAITING = "waiting for your answer"


class Answer(NamedTuple):
    shown: tuple[int, ...]
    chosen: int | None
    claimed: bool = False


@dataclass(frozen=True)
class Scenario:
    source: ItemsParameters
    dataset: Dataset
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


def simulation(parameters: SearchParameters) -> Scenario:
    whole = world = dataset_for(parameters)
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
        step, now = len(search.history), scenario.present_target
        given, by_person = timeline.answers.get(step), timeline.person_answers(step)
        if step in timeline.moves:
            localising = 0
        # A person may go on answering for as long as they like.
        if stop := _stop_reason(parameters, search, -1 if given or by_person else localising):
            return stop
        localising += not isinstance(search.strategy, TwoPhases) or search.strategy.localiser is not None
        shown = search.ask()
        if now is not None and (path or step in timeline.moves):
            answerer.set_target(now)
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
    scenario = Scenario(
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
    return scenario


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


_COLLECT_NOTE = (
    "A Collect session spreads its questions over many references. These are the answers about one, which "
    "stands in for the target. The references with the most answers come first."
)


def replay(session: Path, parameters: SearchParameters) -> Scenario:
    recorded = searches_in(session)
    settings, searches = recorded.parameters, recorded.searches
    collecting = settings.task == "collect"
    unit = "reference" if collecting else "trial"
    if not searches:
        raise InputError(f"{session.name} holds no answers yet. Give some in the Label panel.")
    if parameters.trial > len(searches):
        raise ParameterError(f"There is no {unit} {parameters.trial}. Choose 1 to {len(searches)}.", "trial")
    if collecting:
        searches = sorted(searches, key=lambda search: -len(search.answers))
    if parameters.normalise != "auto":
        settings = settings.changed(normalise=NORMALISE[parameters.normalise])
    logged, world = searches[parameters.trial - 1], dataset_of(recorded.catalogue, recorded.items)
    answers = (Answer(*answer) for answer in logged.answers)

    return Scenario(
        settings,
        world,
        search_for(world.items, settings),
        lambda: next(answers, "the recording ends"),
        logged.target,
        lambda: None if logged.target is None else world.portrait(logged.target),
        recording=f"Replay of {unit} {parameters.trial:,} of {len(searches):,}",
        notes=(*[_COLLECT_NOTE] * collecting, *recorded.notes),
    )
