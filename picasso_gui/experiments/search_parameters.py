"""What can be set in a search with simulated answers."""

from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from picasso_gui.experiments.parameters import ParameterError, Parameters, setting
from picasso_gui.files.collections import SUFFIXES
from picasso_gui.search.localisation import LocaliserName
from picasso_gui.search.search import PairsName, StrategyName


def _synthetic(parameters: Any) -> bool:
    return parameters.data is None


def _bayesian(parameters: Any) -> bool:
    return bool(parameters.strategy == "bayesian")


def _distilled(parameters: Any) -> bool:
    return bool(parameters.strategy == "distilled")


class SearchParameters(Parameters):
    data: Path | None = setting(
        None, "Features", "Your own items: a row of features each, and optionally a group and a name.",
        group="Items", empty="Synthetic world", suffixes=SUFFIXES,
    )  # fmt: skip
    subspaces: int = setting(
        6, "Subspaces", "How many subspaces the items lie in.",
        symbol="K", group="Items", bounds=(1, 2000), slider=(2, 200), log=True, when=_synthetic,
    )  # fmt: skip
    items: int = setting(
        3000, "Items", "How many items in all, shared evenly among the subspaces.",
        symbol="N", group="Items", bounds=(2, 2_000_000), slider=(200, 100_000), log=True, when=_synthetic,
    )  # fmt: skip
    dimensions: int = setting(
        10, "Dimensions", "How many features each item has.",
        symbol="d", group="Items", bounds=(1, 2048), slider=(2, 100), when=_synthetic, advanced=True,
    )  # fmt: skip
    rank: int | None = setting(
        None, "Rank", "The dimension of each subspace. The paper takes half of d.",
        symbol="r", group="Items", bounds=(1, 2048), slider=(1, 20), empty="d / 2", when=_synthetic,
        advanced=True,
    )  # fmt: skip
    strategy: StrategyName = setting(
        "bayesian", "Find the subspace by", "Bayesian adapts to the answers; Distilled follows a fixed plan.",
        group="Method", names={"bayesian": "Bayesian PICASSO", "distilled": "Distilled PICASSO"},
    )  # fmt: skip
    localiser: LocaliserName = setting(
        "mcmv", "Localise by", "How pairs are chosen within the subspace.",
        group="Method",
        names={"mcmv": "MCMV", "epmv": "EPMV", "infogain": "InfoGain", "random": "Random pairs"},
    )  # fmt: skip
    tau: float = setting(
        0.01, "Threshold", "Subspaces under τ are not asked about; one that reaches 1 − τ is chosen.",
        symbol="τ", group="Method", bounds=(1e-9, 0.49), slider=(0.001, 0.3), log=True, when=_bayesian,
    )  # fmt: skip
    comparisons: int | None = setting(
        None, "Trials each", "Comparisons for each subspace. Left empty, Theorem 2.1 sets it from δ.",
        symbol="T", group="Method", bounds=(1, 100_000), slider=(1, 200), log=True, empty="Theorem",
        when=_distilled,
    )  # fmt: skip
    pairs: PairsName = setting(
        "random", "Subspaces to compare", "The paper's pairs are random; the top two need fewer answers.",
        group="Method", names={"random": "Random candidates", "top-two": "Two most probable"},
        when=_bayesian, advanced=True,
    )  # fmt: skip
    delta: float = setting(
        0.01, "Failure chance", "The chance of a wrong subspace that Theorem 2.1 may allow.",
        symbol="δ", group="Method", bounds=(1e-9, 0.99), slider=(0.001, 0.5), log=True, advanced=True,
        when=lambda parameters: _distilled(parameters) and parameters.comparisons is None,
    )  # fmt: skip
    rho: float = setting(
        0.1, "Error rate", "The chance that an item outside the target's subspace beats one inside it.",
        symbol="ρ", group="Assumed noise", bounds=(0, 0.49),
    )  # fmt: skip
    gamma: float | None = setting(
        None, "Sharpness",
        "The assumed reliability of answers within the subspace, per unit of distance. "
        "Automatic is 4 / the subspace's spread, which is about 4 in a synthetic world.",
        symbol="γ", group="Assumed noise", bounds=(1e-12, 1e12), slider=(0.1, 50), log=True,
        empty="Automatic",
    )  # fmt: skip
    true_rho: float | None = setting(
        None, "True error", "The ρ with which answers are really simulated.",
        symbol="ρ", group="Simulated answerer", bounds=(0, 0.5), empty="As assumed", advanced=True,
    )  # fmt: skip
    true_gamma: float | None = setting(
        None, "True sharpness", "The γ with which answers are really simulated.",
        symbol="γ", group="Simulated answerer", bounds=(0, 1e12), slider=(0.1, 50), log=True,
        empty="As assumed", advanced=True,
    )  # fmt: skip
    target: int | None = setting(
        None, "Target item", "The item that the answerer has in mind, counting from 0.",
        group="Simulated answerer", bounds=(0, 2**31 - 1), empty="Random", advanced=True,
    )  # fmt: skip
    answers: int = setting(
        60, "Answers to localise", "How many answers to take once the subspace is chosen.",
        group="Run", bounds=(0, 2000), slider=(0, 300), advanced=True,
    )  # fmt: skip
    limit: int = setting(
        50_000, "Most answers", "The run stops here even if no subspace has been chosen.",
        group="Run", bounds=(1, 1_000_000), slider=(10, 100_000), log=True, advanced=True,
    )  # fmt: skip

    @model_validator(mode="after")
    def _world_is_possible(self) -> Self:
        if self.data is None and self.rank is not None and self.rank > self.dimensions:
            raise ParameterError(
                f"A subspace of rank {self.rank} does not fit in {self.dimensions} dimensions. "
                "Lower the rank or raise the dimensions.",
                "rank",
            )
        if self.data is None and self.items < self.subspaces:
            raise ParameterError(f"{self.subspaces} subspaces need at least as many items.", "items")
        return self
