"""Parts of the pipeline beside their peers, on the same work. Each reads the finished run in the current folder."""
