"""Qt's SVG, mended so that it looks the same in every viewer."""

import math
import re
from xml.dom.minidom import Element, parseString

import numpy as np

_NUMBER = r"[-+]?[\d.]+(?:e[-+]?\d+)?"
_FIXED_WIDTH = "non-scaling-stroke"
_EVERYWHERE = "M0,0 H100000 V100000 H0 Z"


def portable(svg: bytes, areas: list[tuple[float, ...]]) -> bytes:
    """`areas` are where the plots draw their data: left, top, right and bottom."""
    # Names from a user's file may hold control characters, which XML forbids.
    document = parseString(re.sub(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]", b" ", svg))
    for image in document.getElementsByTagName("image"):
        image.setAttribute("style", "image-rendering:pixelated")  # Or a heat map's cells would blur.
    for clip in document.getElementsByTagName("clipPath"):
        for path in clip.getElementsByTagName("path"):
            path.setAttribute("vector-effect", "none")
            # Qt misplaces the clips of text, which then hide it. Only those of the plots' areas are needed.
            corners = np.array(re.findall(_NUMBER, path.getAttribute("d")), float).reshape(-1, 2)
            box = np.r_[corners.min(0, initial=np.inf), corners.max(0, initial=0)]
            if not any(np.allclose(box, area, atol=2) for area in areas):
                path.setAttribute("d", _EVERYWHERE)
    for group in document.getElementsByTagName("g"):
        shapes = [node for node in group.childNodes if isinstance(node, Element)]
        if any(shape.getAttribute("vector-effect") == _FIXED_WIDTH for shape in shapes):
            _into_pixels(group, shapes)
    for text in document.getElementsByTagName("text"):
        text.setAttribute("font-family", f"'{text.getAttribute('font-family')}', sans-serif")
    return document.toxml("utf-8")


def _into_pixels(group: Element, shapes: list[Element]) -> None:
    """Many programs ignore `vector-effect`, and would draw a line of one pixel as wide as a unit of data."""
    transform = group.getAttribute("transform")
    a, b, c, d, e, f = map(float, re.findall(_NUMBER, transform))

    def moved(pair: re.Match[str]) -> str:
        x, y = float(pair[1]), float(pair[2])
        return f"{a * x + c * y + e:.2f},{b * x + d * y + f:.2f}"

    group.removeAttribute("transform")
    for shape in shapes:
        if shape.hasAttribute("vector-effect"):
            shape.removeAttribute("vector-effect")
        if name := next(filter(shape.hasAttribute, ("d", "points")), None):
            shape.setAttribute(name, re.sub(f"({_NUMBER}),({_NUMBER})", moved, shape.getAttribute(name)))
            continue
        shape.setAttribute("transform", transform)
        scale = math.sqrt(abs(a * d - b * c)) or 1
        for name in filter(group.hasAttribute, ("stroke-width", "stroke-dasharray")):
            lengths = (
                f"{float(length) / scale:g}" for length in re.findall(_NUMBER, group.getAttribute(name))
            )
            shape.setAttribute(name, ",".join(lengths) or "none")
