"""A PPM step, worked out for one variable."""

import math

import numpy as np

from picasso_gui.arrays import Floats, Ints
from picasso_gui.experiments.explanation import Explanation, NumberRow
from picasso_gui.experiments.ppm import MeasurementsFrame
from picasso_gui.experiments.ppm.views import MOST_COLUMNS, PpmFrame, VoteCounter

_MOST_TERMS = 4
_RIVALS = 5
_STARTS = {
    "eigenvector": (
        "L's top eigenvector v, still rough, scores each state, and the scores are projected.",
        r"s_i(a) = \mathrm{Re}\,(v_i\, e^{2\pi \mathrm{i} a/m})",
    ),
    "phases": (
        "L's top eigenvector gives it an angle θ. States near that score high, and the scores are projected.",
        r"s_i(a) = \cos(\theta_i - 2\pi a/m)",
    ),
    "column": (
        "Its scores come from a random column of L's best rank-m approximation, and are projected.",
        r"s = \hat{L}\, e_{\mathrm{random}}",
    ),
}
_GIVEN = {
    "random": "It starts at a random point of the simplex, which owes nothing to the data.",
    "perturbed": "It starts in a corner: the true one for most variables, a wrong one for the rest.",
    "even": "Nothing is known yet, so all its states weigh the same.",
    "move": "A dot's place sets its weights. The next step replaces them with what its partners say.",
}


class _Sheet:
    """One variable's row of a frame's working."""

    def __init__(self, frame: PpmFrame, variable: int) -> None:
        details = self.details = frame.details
        self.frame, self.variable, self.m = frame, variable, len(frame.problem.p0)
        self.before, self.evidence, self.scores, self.after = (
            rows[variable].astype(float)
            for rows in (details.before, details.evidence, details.scores, details.after)
        )
        self.best = int(self.scores.argmax())
        self.at = f"_{{{variable}}}({details.states[variable, self.best]})"
        self.who = f"Variable {variable}, truly in state {frame.problem.truth[variable]}."
        self.by_log = frame.problem.parameters.noise != "corruption"

    def explained(self, words: str, formula: tuple[str, ...], rows: dict[str, Floats]) -> Explanation:
        part = f" These are its best {MOST_COLUMNS} of {self.m:,} states." * (self.m > MOST_COLUMNS)
        columns = tuple(f"State {state}" for state in self.details.states[self.variable])
        return Explanation(f"{self.who} {words}{part}", formula, columns, _rows(rows), self.best)


def explain_step(frame: PpmFrame, variable: int) -> Explanation:
    sheet, kind = _Sheet(frame, variable), frame.details.kind
    if frame.details.ballots:
        return _counted(sheet)
    if kind in _GIVEN:
        return _given(sheet)
    if kind in _STARTS:
        return _projected(sheet, *_STARTS[kind], "s")
    if kind == "soft":
        return _summed(sheet) if frame.stage == "multiply" else _softened(sheet)
    if kind == "power":
        return _rescaled(sheet)
    if frame.stage == "multiply":
        return _multiplied(sheet)
    words = "One threshold τ comes off the whole row, so that what stays above 0 adds up to 1."
    return _projected(sheet, words, "", "Lz")


def _given(sheet: _Sheet) -> Explanation:
    terms = f"{_sum(sheet.after)} = " if sheet.m <= MOST_COLUMNS else ""
    formula = (r"z_i(a) \geq 0, \quad \sum_a z_i(a) = 1", rf"\sum_a z_{{{sheet.variable}}}(a) = {terms}1")
    if sheet.details.kind != "move":
        return sheet.explained(_GIVEN[sheet.details.kind], formula, {"z": sheet.after})
    # The plain power method's other rows are off the simplex, so only the rule for a moved row holds.
    moved = not np.array_equal(sheet.before, sheet.after)
    words = _GIVEN["move"] if moved else "This edit left it where it was."
    rows = {"z before": sheet.before, "z": sheet.after}
    return sheet.explained(words, formula if moved else (f"z{sheet.at} = {_tex(sheet.after.max())}",), rows)


def _multiplied(sheet: _Sheet) -> Explanation:
    mu, score = sheet.details.factor, sheet.scores[sheet.best]
    degree = float(sheet.details.degrees[sheet.variable])
    if sheet.by_log:
        rule = r"(Lz)_i(a) = \sum_{j,\,b} z_j(b) \log P_0(y_{ij} - a + b) - \mathrm{mean}"
        worked, rows = _tex(score), {}
    else:
        rule = r"(Lz)_i(a) = \sum_j z_j(a - y_{ij}) - d_i / m"
        worked = f"{_tex(score + degree / sheet.m)} - {degree:.0f} / {sheet.m} = {_tex(score)}"
        rows = {"Votes": sheet.scores + degree / sheet.m}
    rows["Lz"], formula = sheet.scores, (rule, f"(Lz){sheet.at} = {worked}")
    words = f"Each of its {degree:,.0f} partners votes with its own weights, shifted by the measurement."
    if math.isinf(mu):
        return sheet.explained(words, formula, rows)
    scaled = rf"\mu\,(Lz){sheet.at} = {_tex(mu)} \times {_tex(score)} = {_tex(mu * score)}"
    return sheet.explained(words, (*formula, scaled), rows | {"μLz": mu * sheet.scores})


def _projected(sheet: _Sheet, words: str, source: str, name: str) -> Explanation:
    mu, weight = sheet.details.factor, sheet.after[sheet.best]
    if mu > 1e30:
        formula = (
            rf"\mu = \infty: \quad z_i = \text{{the corner of the largest }} {name}",
            f"z{sheet.at} = 1",
        )
        words = "With an infinite μ, its best state takes all the weight."
        return sheet.explained(words, formula, {name: sheet.scores, "z": sheet.after})
    scaled, kept = mu * sheet.scores, int(sheet.details.kept[sheet.variable])
    threshold = scaled[sheet.best] - weight
    terms = _sum(np.sort(scaled)[::-1][:kept]) if kept <= _MOST_TERMS else _tex(1 + kept * threshold)
    entry = f"({name})" if len(name) > 1 else name
    lines = (
        rf"{source}, \quad " * bool(source) + rf"z_i(a) = \max(\mu\,{entry}_i(a) - \tau,\ 0)",
        rf"\mu = {_tex(mu)}, \quad \tau = ({terms} - 1) / {kept} = {_tex(threshold)}",
        f"z{sheet.at} = {_tex(scaled[sheet.best])} - {_term(threshold)} = {_tex(weight)}",
    )
    rows = {name: sheet.scores, f"μ{name}": scaled, f"μ{name} − τ": scaled - threshold, "z": sheet.after}
    return sheet.explained(words, lines, rows)


def _summed(sheet: _Sheet) -> Explanation:
    echo, best = sheet.evidence - sheet.scores, sheet.best
    formula = (
        r"s_i(a) = \sum_j \log \sum_b P_0(y_{ij} - a + b)\, z_j(b) - \mathrm{mean} - \mathrm{echo}",
        f"s{sheet.at} = {_tex(sheet.evidence[best])} - {_term(echo[best])} = {_tex(sheet.scores[best])}",
    )
    words = (
        "It adds up its partners' log-likelihoods, and takes off the echo: what it told them itself "
        "a step ago and, in a long run, some damping."
    )
    return sheet.explained(words, formula, {"Evidence": sheet.evidence, "Echo": echo, "s": sheet.scores})


def _softened(sheet: _Sheet) -> Explanation:
    odds, weight = np.exp(sheet.scores - sheet.scores.max()).round(6), sheet.after[sheet.best]
    total = _sum(odds) if sheet.m <= _MOST_TERMS else _tex(1 / weight)
    formula = (
        r"z_i(a) = e^{s_i(a) - \max s_i} \,/\, \sum_b e^{s_i(b) - \max s_i}",
        f"z{sheet.at} = 1 / ({total}) = {_tex(weight)}",
    )
    words = "Its scores become chances. A lead of 1 in score makes a state e times as likely."
    return sheet.explained(
        words, formula, {"s": sheet.scores, "exp(s − max)": odds, "z": sheet.after.round(6)}
    )


def _rescaled(sheet: _Sheet) -> Explanation:
    scale, best, weight = _tex(sheet.details.factor), sheet.best, _tex(sheet.after[sheet.best])
    formula = (
        r"z_i(a) = 1/m + c\,(Lz)_i(a), \quad c = \sqrt{n\,(1 - 1/m)} \,/\, \Vert Lz \Vert",
        rf"z{sheet.at} = 1/{sheet.m} + {scale} \times {_term(sheet.scores[best])} = {weight}",
    )
    words = "All rows share one scale c and none is projected, so weights may leave the simplex."
    return sheet.explained(words, formula, {"Lz": sheet.scores, "z": sheet.after})


def _counted(sheet: _Sheet) -> Explanation:
    details, variable = sheet.details, sheet.variable
    was, state = int(details.states_before[variable]), int(sheet.frame.states[variable])
    ballot, tallies = details.ballots[-1], [each.tally(variable) for each in details.ballots]
    moved = f"went from state {was} to {state}" if was != state else f"stayed in state {state}"
    words = {
        "jump": f"Variables jump to likelier states, and slide together if errors have a spread. It {moved}.",
        "joined": f"Groups were joined by the votes between them, which put it in state {state}.",
    }.get(details.kind, "An altered measurement changes one vote at each of its ends.")
    shown = _contenders(tallies[-1], ballot.reach, [state, was] if details.kind == "jump" else [state])
    headings = ["Votes before the edit", "Votes after"] if len(tallies) > 1 else ["Votes"]
    return Explanation(
        f"{sheet.who} {words}",
        _vote_formula(ballot, variable, state, 1),
        tuple(f"State {each}" for each in shown),
        _rows({heading: tally[shown] for heading, tally in zip(headings, tallies, strict=True)}),
        shown.tolist().index(state),
    )


def explain_node(frame: MeasurementsFrame, node: int) -> Explanation:
    """The votes for a node of a user's own measurements, in their unit."""
    table, state = frame.table, int(frame.states[node])
    ballot = VoteCounter(table.i, table.j, table.y, table.m, frame.states, frame.reach, table.weights)
    tally = ballot.tally(node)
    shown = _contenders(tally, ballot.reach, [state])
    weighted = ", with the measurement's weight" * (table.weights is not None)
    return Explanation(
        f"Node “{table.names[node]}”. Each partner votes for its own state plus the measured difference"
        f"{weighted}. The confidence is {frame.confidence[node]:.1%}.",
        _vote_formula(ballot, node, state, 1 if table.unit == "states" else table.step),
        tuple(
            f"{frame.in_unit(each):.4g} {table.unit}" if table.unit != "states" else f"State {each}"
            for each in shown.tolist()
        ),
        _rows({"Votes": tally[shown]}),
        shown.tolist().index(state),
    )


def _vote_formula(ballot: VoteCounter, variable: int, state: int, unit: float) -> tuple[str, ...]:
    """The rule, the vote that comes nearest to `state`, and that state's count."""
    rule = r"\text{vote of } j = (x_j + y_{ij}) \ \mathrm{mod}\ " + _tex(ballot.m * unit)
    partners, gaps, weights = ballot.cast(variable)
    if not len(partners):
        return rule, r"\text{no measurement, so no vote}"
    votes = (ballot.states[partners] + gaps) % ballot.m
    k = np.minimum((votes - state) % ballot.m, (state - votes) % ballot.m).argmin()
    near = rf" \pm {_tex(ballot.reach * unit)}" * (ballot.reach > 0)
    return (
        rule,
        rf"\text{{one vote: }} {_tex(ballot.states[partners[k]] * unit)} + {_tex(gaps[k] * unit)} "
        rf"\equiv {_tex(votes[k] * unit)}",
        rf"\text{{votes for }} {_tex(state * unit)}{near}: \quad "
        rf"{_tex(ballot.tally(variable)[state])} \text{{ of }} {_tex(weights.sum())}",
    )


def _contenders(tally: Floats, reach: int, included: list[int]) -> Ints:
    """All states if they are few. Else `included`, and the best rivals that share no vote with those."""
    m, chosen = len(tally), list(included)
    if m <= MOST_COLUMNS:
        return np.arange(m)
    while len(chosen) < _RIVALS:
        gaps = (np.arange(m)[:, None] - chosen) % m
        rest = np.where(np.minimum(gaps, m - gaps).min(axis=1) > 2 * reach, tally, 0)
        if rest.max() < 1e-9:
            break
        chosen.append(int(rest.argmax()))
    return np.unique(chosen)


def _rows(rows: dict[str, Floats]) -> tuple[NumberRow, ...]:
    return tuple(NumberRow(heading, tuple(numbers.tolist())) for heading, numbers in rows.items())


def _tex(value: float) -> str:
    digits, _, power = (
        f"{value:.0f}".partition("e") if 1e3 <= abs(value) < 1e7 else f"{value:.4g}".partition("e")
    )
    return rf"{digits} \cdot 10^{{{int(power)}}}" if power else digits


def _term(value: float) -> str:
    return f"({_tex(value)})" if value < 0 else _tex(value + 0.0)


def _sum(values: Floats) -> str:
    return " + ".join(map(_tex, values.tolist())).replace("+ -", "- ")
