"""What a class's name says, if anything."""

import re

_CATCH_ALL = r"others?|misc(ellaneous)?|unknown|unsorted|none|rest|background|(not|no|non) .*"
_NUMBERED = r"((class|cls|label|category|cat(?= \d)|group|type|item|sku|id|part|folder|product) )?[a-z]?[ \d]*"


def phrase_of(name: str) -> str:
    """In lower-case words, without a leading number. Empty for a name such as "7", "cls_07", "B" or "other"."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", re.sub(r"^n?\d+[\W_]+(?=[^\W\d])", "", name)).casefold()
    phrase = " ".join(re.findall(r"[^\W_]+", words.replace("'", "")))
    spaced = re.sub(r"(?<=\D)(?=\d)", " ", phrase).replace("  ", " ")
    return "" if re.fullmatch(_CATCH_ALL, phrase) or re.fullmatch(_NUMBERED, spaced) else phrase
