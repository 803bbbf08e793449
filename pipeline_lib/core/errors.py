"""Errors that a user can act on, and what is worth telling them."""

import logging
from collections.abc import Sequence

warn = logging.getLogger("bowtie").warning


class BowtieError(Exception):
    """A fault in the input or the set-up. The message names each cause and its remedy."""

    def __init__(self, message: str, problems: Sequence[str] = ()) -> None:
        super().__init__("\n  - ".join([message, *problems]))
