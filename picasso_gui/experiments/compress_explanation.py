"""What the decoder makes of one bit: prior × likelihood → posterior."""

from picasso_gui.experiments.compress_codes import Alternative
from picasso_gui.experiments.explanation import Explanation, Row, term

_RULE = r"p'_k = \frac{p_k \ell_k}{p_1 \ell_1 + p_2 \ell_2 + \cdots}"
NO_BITS = Explanation(
    "No bit has been read, so every family and value is as likely as any other. "
    "Each bit will multiply that prior p by the likelihood ℓ of the answer.",
    (_RULE,),
)


def explain_bit(number: int, topic: str, alternatives: list[Alternative], *, wrong: bool) -> Explanation:
    """The first alternative is the one that the bit speaks for."""
    names, priors, likelihoods = zip(*alternatives, strict=True)
    products = [prior * likelihood for _, prior, likelihood in alternatives]
    posteriors = tuple(product / sum(products) for product in products)
    above, below = rf"{term(priors[0])} \times {term(likelihoods[0])}", " + ".join(map(term, products))
    return Explanation(
        f"Bit {number} asks about {topic} and says “{names[0]}”{', wrongly' * wrong}. The decoder knows that "
        "a share ρ of the answers is wrong, so it weighs the bit by 1 − ρ against ρ.",
        (_RULE, rf"p'_1 = \frac{{{above}}}{{{below}}} = {term(posteriors[0])}"),
        names,
        (Row("Prior p", priors), Row("Likelihood ℓ", likelihoods), Row("Posterior p′", posteriors)),
        0,
    )
