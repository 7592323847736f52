import subprocess
import sys


def test_the_window_can_be_shown_before_any_heavy_library_is_imported():
    script = "import sys, picasso_gui.cli, picasso_gui.gui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "scipy", "pydantic", "pyqtgraph", "PIL"} & set(loaded)
