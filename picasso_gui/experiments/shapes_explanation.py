"""The votes on one shape's turn, and the confidence that they give."""

import numpy as np

from picasso_gui.experiments.explanation import Explanation, Row, term
from picasso_gui.ppm.shape_confidence import LEAD_WEIGHT
from picasso_gui.ppm.shape_solver import Estimate
from picasso_gui.ppm.shape_votes import rivals

_RULE = r"v = \sum_j L_{ij} z_j, \quad \ell = \frac{v_{\text{stay}} - v_{\text{rival}}}{s}"
_CHANCE = rf"c = \sigma({LEAD_WEIGHT} \sqrt{{\ell}} + e)"
BEFORE_VOTING = Explanation(
    "No vote has been cast yet. From the next step on, every shape j votes on each turn of shape i; "
    "ℓ is the lead of staying put, as a share of a unanimous vote s. With the log odds e from how the shape "
    "fits the set, it gives the confidence c.",
    (_RULE, _CHANCE),
)


def explain_shape(estimate: Estimate, number: int, name: str) -> Explanation:
    votes, support = estimate.votes[number], float(estimate.support[number])
    m = len(votes)
    (rival,), (lead,) = rivals(votes[None], np.zeros(1, np.intp))
    stay = max(range(-(m // 16), m // 16 + 1), key=lambda state: votes[state])
    turns = {stay: "Stay", rival: "Rival"} | {k: "Other" for k in range(m // 4, m, m // 4) if k != rival}
    degrees = [((state + m // 2 - 1) % m - m // 2 + 1) * 360 / m for state in turns]
    share = float(lead) / support
    clipped = min(max(share, 0), 1)
    fraction = rf"\frac{{{term(votes[stay])} - {term(votes[rival])}}}{{{term(support)}}}"
    worked = rf"\ell = {fraction} = {term(share).strip('()')}"
    if estimate.trusted[number]:
        outcome = "Your answer holds it, so its confidence is 1 whatever they say."
    else:
        outcome = (
            f"The lead ℓ of staying, and log odds e = {estimate.evidence[number]:.2f} from how it fits "
            f"the set, give a confidence of {estimate.confidence[number]:.2f}."
        )
    if lead < 0:
        outcome = f"Turning it by {degrees[1]:.0f}° gets more votes than staying. {outcome}"
    return Explanation(
        f"The other shapes, as they now stand, vote on each of {m} turns of {name}. "
        f"Up to 22.5° counts as staying. {outcome}",
        (_RULE, _CHANCE, worked + rf" \to {term(clipped)}" * (clipped != share)),
        tuple(turns.values()),
        (
            Row("Turn (°)", tuple(np.round(degrees).tolist())),
            Row("Votes v", tuple(votes[list(turns)].tolist())),
        ),
        int(lead < 0),
    )
