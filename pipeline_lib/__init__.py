"""Few-shot fine-grained recognition and novel-view synthesis."""
