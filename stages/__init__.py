"""One module per DVC stage: each reads its inputs, calls the library and writes its outputs."""

from pipeline_lib.core.process import tune_process

tune_process()
