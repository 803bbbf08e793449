"""How many built-in birds are drawn."""

from typing import Annotated

from pydantic import Field

from pipeline_lib.core.params import Key, Section, Several


class SourceSize(Section):
    species: Several
    photos_per_species: Several
    image_px: Annotated[int, Field(ge=32)]


SOURCE_SIZE = Key[SourceSize].in_budget("source", SourceSize)
