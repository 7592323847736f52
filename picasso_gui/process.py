"""How many threads the linear algebra gets in a process of our own. A Python caller's is left alone."""

import os


def use_one_blas_thread() -> None:
    """Call before numpy is imported.

    The solvers make many small products. On a busy machine, threads wait for each other in each, which
    is up to 20 times slower, and they take the core that the window draws on.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
