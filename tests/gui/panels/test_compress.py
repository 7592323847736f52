import re

from picasso_gui.experiments.compress.codes import MOST_BITS


def test_the_longest_codes_are_shown_whole(user):
    user.window.show_panel("compress", {"bits": MOST_BITS})
    user.wait(lambda: user.page and user.page.frame)
    page = user.page
    assert len(user.go_to_end().flipped) == MOST_BITS
    label = page.panel.codes
    assert all(code in re.sub(r"<.*?>| ", "", label.text()) for code in page.frame.codes)
    assert label.text().count("<u ") == 2 * sum(page.frame.flipped) > 0
    assert label.heightForWidth(label.width()) <= label.height()
