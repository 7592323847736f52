import subprocess
import sys


def test_the_window_can_be_shown_before_any_heavy_library_is_imported():
    script = "import sys, picasso_gui.cli, picasso_gui.gui.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "scipy", "pydantic", "pyqtgraph", "PIL"} & set(loaded)


def test_importing_the_window_changes_no_setting_of_the_process():
    script = """
import gc, os, sys, threading
def settings():
    return gc.isenabled(), sys.getswitchinterval(), threading.stack_size(), os.getenv("OPENBLAS_NUM_THREADS")
os.environ.pop("OPENBLAS_NUM_THREADS", None)
before = settings()
import picasso_gui.cli, picasso_gui.gui.app
assert settings() == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
