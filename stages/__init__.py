"""One module per DVC stage: each reads its inputs, calls the library and writes its outputs."""
