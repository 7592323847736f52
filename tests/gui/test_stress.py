import dataclasses
import random

from picasso_gui.experiments import EXPERIMENTS
from picasso_gui.gui.fields import ChoiceField, NumberField, SwitchField
from picasso_gui.gui.theme import DARK, LIGHT


def record_origins(page, origins):
    """Note which parameters made each frame, independently of the runner."""
    frames = page.experiment.frames

    def recording(parameters):
        for frame in frames(parameters):
            object.__setattr__(frame, "made_by", parameters)
            yield frame

    page.experiment = dataclasses.replace(page.experiment, frames=recording)
    page.restart()
    origins.add(page.name)


def change_a_field(user, chance):
    form = user.page.form
    form.more.setChecked(True)
    name, field = chance.choice(list(form.fields.items()))
    if isinstance(field, NumberField) and field.slider.maximum() > 0:
        field.slider.setValue(chance.randint(0, field.slider.maximum()))
    elif isinstance(field, ChoiceField):
        field.choice.setCurrentIndex(chance.randrange(field.choice.count()))
    elif isinstance(field, SwitchField):
        user.tick(name)


def test_500_rapid_actions_leave_no_crash_stale_frame_or_thread(user):
    chance, recorded, checked = random.Random(0), set(), 0
    user.go_to("search")
    for _ in range(500):
        page, roll = user.page, chance.random()
        if page and page.name not in recorded:
            record_origins(page, recorded)
        if page is None or roll < 0.12:
            user.click(user.window.sidebar.buttons[chance.choice(list(EXPERIMENTS))])
        elif roll < 0.55:
            change_a_field(user, chance)
        elif roll < 0.85:
            user.click(chance.choice(list(page.transport.buttons.values())))
        elif roll < 0.93:
            page.transport.scrubber.setValue(chance.randint(0, page.transport.scrubber.maximum()))
        elif roll < 0.99:
            user.click(page.form.reset)
        else:
            user.window.set_theme(chance.choice([LIGHT, DARK]))
        user.qtbot.wait(chance.choice([0, 1, 20, 60]))
        for page in map(user.window.pages.get, recorded):
            assert "Unexpected" not in page.cover.error.text() + page.error.text(), page.form.parameters
            if page.frame:
                assert page.frame.made_by == page.form.parameters
                checked += 1
    assert recorded == set(EXPERIMENTS) and checked > 100
    # The fixture closes the window while these run, and checks that no thread is left.
    for page in user.window.pages.values():
        page.restart()
