"""LaTeX to outlines. The import takes 0.1 s and a line 10 ms or more, so keep this off the GUI thread."""

import re
import warnings
from functools import lru_cache
from threading import Lock

EM = 24
"""The size of the type in a drawing's own units."""
_SIGN = re.compile(r"(?<=[(=])\s*-")
_shared_font = Lock()


@lru_cache(maxsize=128)
def typeset(latex: str, colour: str) -> bytes:
    """One line as SVG."""
    # ziamath finds its font by a call that Python 3.11 and 3.12 deprecate.
    warnings.filterwarnings("ignore", "path is deprecated", DeprecationWarning, "zia")
    # It would also space a leading minus as a subtraction.
    latex = _SIGN.sub(r"\\text{−}", latex)
    with _shared_font:
        import ziamath

        # Qt draws SVG 1.2 Tiny, which has no symbols.
        ziamath.config.svg2 = False
        svg: str = ziamath.Latex(latex, size=EM, color=colour).svg()
    return svg.encode()
