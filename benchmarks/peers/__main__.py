"""python -m benchmarks.peers [NAME...], in a project that has run."""

import importlib
import sys

from benchmarks.peers.race import matrix_rate

NAMES = ("prepare", "caching", "trials", "fid", "step")

print(f"Matrix products: {matrix_rate() / 1e9:.0f} GFLOP/s")
for name in sys.argv[1:] or NAMES:
    print(f"\n{name}")
    importlib.import_module(f"benchmarks.peers.{name}").main()
