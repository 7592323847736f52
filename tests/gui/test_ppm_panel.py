import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtGui import QColor

from picasso_gui.experiments.ppm import corners


def share_at_own_corner(user, state):
    """Of the pixels in a state's colour, leaving out its label, the share that lie by its corner."""
    plot = user.page.panel.simplex
    colour = QColor(user.window.theme.colour(state)).getRgb()[:3]
    rows, columns = np.nonzero(np.abs(user.pixels(plot.canvas) - colour).max(axis=-1) < 35)
    places = [plot.view.mapSceneToView(QPointF(x, y)).toTuple() for x, y in zip(columns, rows, strict=True)]
    along = np.array(places) @ corners(3)[state]
    assert (along < 1.03).sum() > 100
    return np.mean(along[along < 1.03] > 0.75)


def test_dots_sort_themselves_into_their_corners(user):
    panel = user.go_to("ppm").panel
    accent = user.window.theme.accent
    user.go_to_frame(0)
    assert max(share_at_own_corner(user, state) for state in range(3)) < 0.3
    undecided = user.count_pixels(panel.weights, accent)
    user.go_to_end()
    assert min(share_at_own_corner(user, state) for state in range(3)) > 0.7
    assert user.count_pixels(panel.weights, accent) > undecided + 3000
    assert min(user.count_pixels(panel.measurements, user.window.theme.colour(k)) for k in range(3)) > 2000
    assert "All 400 states are right" in user.page.caption.text()


def test_the_gauge_and_the_result_follow_the_clean_share(user):
    gauge, theme = user.go_to("ppm").panel.gauge, user.window.theme
    assert user.count_pixels(gauge, theme.good) > 100 > user.count_pixels(gauge, theme.bad)
    user.type("pi0", 0.03)
    assert user.go_to_end().wrong[-1] > 100
    assert user.count_pixels(gauge, theme.bad) > 100 > user.count_pixels(gauge, theme.good)


def test_any_number_of_states_is_drawn_even_at_an_infinite_step(user):
    panel = user.go_to("ppm").panel
    user.type("mu", "inf")
    user.type("pi0", 0.4)
    for m in (40, 2, 7):
        user.type("m", m)
        assert user.go_to_end().weights.shape == (400, m)
    assert min(user.count_pixels(panel.simplex, user.window.theme.colour(k)) for k in range(7)) > 300
    assert "90 of 400" in panel.measurements.title.text()
