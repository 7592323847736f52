"""Joint search against the paper's two phases: answers, calibration and speed. Answers are simulated,
except those about shoes, which are looked up in people's judgements."""

import time
import tracemalloc
from functools import cache

import numpy as np

from benchmarks.common import DATA, Row
from picasso_gui import Collection, Search
from picasso_gui.experiments.search_worlds import synthetic_world
from picasso_gui.search.answers import DistanceAnswerer, SimulatedAnswerer

RUNS = 200


def _any_item(items, seed):
    return int(np.random.default_rng([seed, 7]).integers(len(items)))


@cache
def cifar(seen_as=None, normalise=True):
    """Like every case: the items, and a function from a seed to a target and its answerer."""
    stored = np.load(DATA / "cifar10" / "features.npz")
    items = Collection(stored["features"], stored["groups"])
    seen = np.load(DATA / "cifar10" / seen_as) if seen_as else items.features

    def person(seed):
        target = _any_item(items, seed)
        return target, DistanceAnswerer(seen, target, normalise=normalise, seed=seed)

    return items, person


@cache
def shoes():
    items = Collection(np.load(DATA / "shoes" / "features.npy"))
    [triplets] = np.load(DATA / "shoes" / "triplets.npz").values()
    votes = np.zeros((len(items),) * 3)
    np.add.at(votes, tuple(triplets.T), 1)
    targets = np.unique(triplets[:, 0])

    def person(seed):
        target, rng = int(targets[seed % len(targets)]), np.random.default_rng([seed, 8])

        def answer(shown):
            if target in shown:
                return shown.index(target)
            first, second = votes[target, shown, shown[::-1]] + 1e-9
            return int(rng.random() < second / (first + second))

        return target, answer

    return items, person


@cache
def equation_1():
    items = synthetic_world(10, 5000, 10, 5, 0)

    def person(seed):
        target = _any_item(items, seed)
        return target, SimulatedAnswerer(items, target, rho=0.1, gamma=4, seed=seed)

    return items, person


def answers_until_shown(case, runs=RUNS, most=300, **options):
    """For each search, the answers given before the target is on screen, or `most`."""
    items, person = case
    counts = []
    for seed in range(runs):
        (target, answer), search = person(seed), Search(items, seed=seed, **options)
        while target not in (shown := search.ask()) and len(search.history) < most:
            search.tell(answer(shown))
        counts.append(len(search.history))
    return np.array(counts)


def long_searches(case, runs=RUNS, answers=60):
    """Shares with the target in the 90% set (each tenth answer), first at the end, and called chance."""
    items, person = case
    covered, first, alarms = [], [], []
    for seed in range(runs):
        (target, answer), search = person(seed), Search(items, seed=seed)
        held, alarm = [], False
        for _ in range(answers // 10):
            for _ in range(10):
                search.tell(answer(search.ask()))
            held.append(target in search.credible_set())
            alarm |= search.fit.no_better_than_chance
        covered.append(held)
        first.append(search.best() == [target])
        alarms.append(alarm)
    return np.mean(covered, axis=0), np.mean(first), np.mean(alarms)


def guessing(case):
    items, _ = case
    return items, lambda seed: (0, DistanceAnswerer(items.features, 0, careless=1, seed=seed))


def between_items(dimensions, count, runs, answers=60):
    """For targets that are no item: the estimate's distance from each, and the nearest item's."""
    items = Collection(np.random.default_rng(0).normal(size=(count, dimensions)))
    distances = []
    for seed in range(runs):
        point = np.random.default_rng([seed, 9]).normal(size=dimensions)
        search, answer = (
            Search(items, listed=False, seed=seed),
            DistanceAnswerer(items.features, point, seed=seed),
        )
        for _ in range(answers):
            search.tell(answer(search.ask()))
        nearest = np.linalg.norm(items.features - point, axis=1).min()
        distances.append((np.linalg.norm(search.estimate - point), nearest))
    return np.array(distances).T


def question_cost(count, dimensions, clock=time.perf_counter, **options):
    """The median ms from an answer to the next question, and the peak bytes an item beside its features."""
    features = np.random.default_rng(0).standard_normal((count, dimensions), np.float32)
    items, answer = Collection(features, np.arange(count) % 10), DistanceAnswerer(features, 0)
    tracemalloc.start()
    search = Search(items, **options)
    search.tell(answer(search.ask()))
    shown, peak = search.ask(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    seconds = []
    for _ in range(20):
        chosen, start = answer(shown), clock()
        search.tell(chosen)
        shown = search.ask()
        seconds.append(clock() - start)
    return 1000 * np.median(seconds), peak / count


def _summary(counts, most):
    mean = f"{counts.mean():.1f} ± {counts.std() / np.sqrt(len(counts)):.1f}"
    return f"{mean} ({np.mean(counts == most):.0%} not found in {most})" if most in counts else mean


def _cases():
    yield "equation (1), 10 subspaces of 500", equation_1(), 300, "32"
    if (DATA / "cifar10").exists():
        yield "CIFAR-10, same features, 10% careless", cifar(), 300, "15"
        yield "CIFAR-10, another network's features, 10% careless", cifar("second_opinion.npy"), 300, "55"
    if (DATA / "shoes").exists():
        yield "shoes, people's judgements", shoes(), 100, "8"


def measure():
    for name, case, most, target in _cases():
        joint = answers_until_shown(case, most=most)
        paper = answers_until_shown(case, 150, most, strategy="bayesian")
        baseline = f"{_summary(paper, most)}, two phases"
        yield Row(f"Answers until the target shows: {name}", _summary(joint, most), baseline, target)
        covered, first, alarms = long_searches(case, 100)
        measured = f"{covered.min():.0%} to {covered.max():.0%}"
        yield Row(f"Target in the 90% set, after 10 to 60 answers: {name}", measured, target="90%")
        yield Row(f"After 60 answers: {name}", f"{first:.0%} ranked first, {alarms:.0%} ever called chance")
    if (DATA / "cifar10").exists():
        grids = answers_until_shown(cifar("second_opinion.npy"), choices=8)
        yield Row(
            "Answers with 8 choices: CIFAR-10, another network's features", _summary(grids, 300), target="16"
        )
    yield Row(
        "Random answers called chance within 60", f"{long_searches(guessing(equation_1()), 100)[2]:.0%}"
    )
    for dimensions in (2, 4, 8):
        error, nearest = between_items(dimensions, 500, 40).mean(axis=1)
        what = f"Distance to an unlisted target after 60 answers, 500 items in {dimensions} dimensions"
        yield Row(what, f"{error:.3f}", f"{nearest:.3f} (the nearest item)")
    for count, dimensions, target in ((5000, 384, "10 ms"), (100_000, 64, ""), (1_000_000, 64, "100 ms")):
        ms, size = question_cost(count, dimensions)
        what = f"Joint search's next question, {count:,} items of {dimensions} features"
        yield Row(what, f"{ms:.1f} ms, {size:,.0f} bytes an item", target=target)
