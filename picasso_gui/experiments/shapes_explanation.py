"""The votes on one shape's turn, and the confidence that they give."""

import numpy as np

from picasso_gui.experiments.explanation import Explanation, Row, term
from picasso_gui.ppm.shape_solver import Estimate
from picasso_gui.ppm.shape_votes import rivals

_RULE = r"v = \sum_j L_{ij} z_j, \quad c = \frac{v_{\text{stay}} - v_{\text{rival}}}{s}"
BEFORE_VOTING = Explanation(
    "No vote has been cast yet. From the next step on, every shape j votes on each turn of shape i; "
    "the confidence c is the lead of staying put, as a share of the vote s that full agreement would give.",
    (_RULE,),
)


def explain_shape(estimate: Estimate, number: int, name: str) -> Explanation:
    votes, support = estimate.votes[number], float(estimate.support[number])
    m = len(votes)
    (rival,), (lead,) = rivals(votes[None], np.zeros(1, np.intp))
    stay = max(range(-(m // 16), m // 16 + 1), key=lambda state: votes[state])
    turns = {stay: "Stay", rival: "Rival"} | {k: "Other" for k in range(m // 4, m, m // 4) if k != rival}
    degrees = [((state + m // 2 - 1) % m - m // 2 + 1) * 360 / m for state in turns]
    share = float(lead) / support
    fraction = rf"\frac{{{term(votes[stay])} - {term(votes[rival])}}}{{{term(support)}}}"
    worked = f"c = {fraction} = {term(share).strip('()')}"
    if estimate.trusted[number]:
        outcome = "Your answer holds it, so its confidence is 1 whatever they say."
    elif lead < 0:
        outcome = f"Turning it by {degrees[1]:.0f}° gets more votes than staying, so its confidence is 0."
    else:
        outcome = "Its confidence c is the lead of staying, as a share of a unanimous vote s."
    confidence = 1 if estimate.trusted[number] else min(max(share, 0), 1)
    return Explanation(
        f"The other shapes, as they now stand, vote on each of {m} turns of {name}. "
        f"Up to 22.5° counts as staying. {outcome}",
        (_RULE, worked + rf" \to {term(confidence)}" * (confidence != share)),
        tuple(turns.values()),
        (
            Row("Turn (°)", tuple(np.round(degrees).tolist())),
            Row("Votes v", tuple(votes[list(turns)].tolist())),
        ),
        int(lead < 0),
    )
