"""The view without OpenGL: the shapes' points, projected to 2D with numpy."""

import numpy as np
from PySide6.QtGui import QColor, QImage

from picasso_gui.gui.scene.picture import LIGHT, Picture


class FlatPainter:
    def paint(self, picture: Picture) -> QImage:
        dots, (width, height) = picture.scenery.dots, picture.size
        owner = dots.points[:, 3].astype(np.intp)
        turns = picture.rotations.astype(np.float32).transpose(1, 2, 0).take(owner, axis=2)
        (x, y, depth), normals = (
            np.einsum("ijd,jd->id", turns, each[:, :3].T.copy()) for each in (dots.points, dots.normals)
        )
        shade = 0.62 + 0.5 * (LIGHT @ normals) * np.sign(normals[2])
        rgb = np.minimum(255 * picture.colours.astype(np.float32).T[:, owner] * shade, 255).astype(np.int64)
        # With depth in the high bits, the largest key at a pixel holds the colour of the nearest dot.
        keys = ((depth + 64) * 1024).astype(np.int64) << 24 | rgb[0] << 16 | rgb[1] << 8 | rgb[2]
        # Dots of more than two pixels are drawn small and enlarged, so zooming in costs nothing more.
        pixel = max(float(np.median(dots.normals[:, 3])) * picture.dot_scale / 2.5, 1)
        width, height = int(width / pixel) + 1, int(height / pixel) + 1
        x = ((picture.centres[owner, 0] + picture.scale * x) / pixel).astype(np.intp)
        y = ((picture.centres[owner, 1] - picture.scale * y) / pixel).astype(np.intp)
        inside = (x >= 0) & (x < width - 1) & (y >= 0) & (y < height - 1)
        places, keys = (y * width + x)[inside], keys[inside]
        nearest = np.full(width * height, QColor(picture.background).rgb() & 0xFFFFFF)
        for offset in (0, 1, width, width + 1):
            np.maximum.at(nearest, places + offset, keys)
        pixels = nearest.astype(np.uint32) | 0xFF000000
        return QImage(pixels.data, width, height, QImage.Format.Format_RGB32).copy()
