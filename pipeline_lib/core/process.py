"""Settings of a process that is all ours: a stage, or a command. They must come before torch is imported."""

import atexit
import gc
import os


def tune_process() -> None:
    # Importing torch makes a million objects that live to the end. Searching them for cycles, while they load
    # and again at exit, would take a fifth of a short run's time.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # OpenMP's threads wait for each other by spinning, by default for milliseconds. On a busy machine they so hold up
    # the very thread that they wait for. Not to spin at all would cost an idle machine two fifths of its speed.
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "1500")
