"""python -m benchmarks.peers, in a project that has run."""

from benchmarks.peers import caching, fid, prepare, step, trials
from benchmarks.records import record

record("peers", [row for peer in (prepare, caching, trials, fid, step) for row in peer.main()])
