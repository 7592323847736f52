import subprocess
import sys

LAST_WORDS = """
import atexit, gc
atexit.register(lambda: print(len(gc.get_objects())))
from picasso_gui.gui.app import application
application()
"""


def test_the_exit_leaves_the_collector_nothing_to_walk():
    ended = subprocess.run([sys.executable, "-c", LAST_WORDS], capture_output=True, text=True, check=True)
    assert int(ended.stdout) < 1000
