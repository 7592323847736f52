import numpy as np

from picasso_gui.gui.widgets import RESOURCES


def test_the_map_draws_the_path_up_to_the_star(user):
    user.window.open(RESOURCES / "presets/drifting-target.json")
    user.wait(lambda: user.page and user.page.frame and user.page.frame.run.path)
    page = user.page
    page.edit({"duration": 20}, float("inf"))
    user.wait(lambda: page.frame and page.frame.answers == 20)
    run, plot = page.frame.run, page.panel.map
    drawn = np.column_stack(plot._path.getData())
    assert {tuple(place) for place in drawn} == {tuple(place) for place in run.layout.flat[list(run.path)]}
    assert (drawn[-1] == np.ravel(plot._target.getData())).all()
