"""Reading params.yaml. Each package declares its own keys and their schemas, in its `params.py`."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError

from pipeline_lib.core.errors import BowtieError

Value = TypeVar("Value")

Fraction = Annotated[float, Field(gt=0, lt=1)]
Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Several = Annotated[int, Field(ge=2)]
Width = Annotated[int, Field(gt=0, multiple_of=8)]
AnyCase = BeforeValidator(lambda value: str(value).lower())

_BUDGET = "${budget}"
_REMEDIES = {"extra_forbidden": "unknown key; fix its spelling or remove it", "missing": "missing key"}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Key(Generic[Value]):
    path: str
    """As dvc.yaml spells it."""
    schema: Any

    @classmethod
    def in_budget(cls, name: str, schema: Any) -> Self:
        return cls(f"budgets.{_BUDGET}.{name}", schema)


SEED = Key[int]("seed", int)
PRECISION = Key[str]("precision", Annotated[Literal["auto", "float32", "bfloat16"], AnyCase])
DEVICE = Key[str]("device", Annotated[Literal["auto", "cpu", "cuda", "mps"], AnyCase])
PRETRAINED = Key[bool].in_budget("pretrained", bool)


class Params:
    """A parameter file. A key is validated when it is read, so a stage needs no other package's schema."""

    def __init__(self, values: Any, source: str = "params.yaml") -> None:
        if not isinstance(values, dict) or not isinstance(values.get("budgets"), dict):
            raise BowtieError(f"{source} has no `budgets`; start from the project's own params.yaml")
        self.values, self.source, self.budget = values, source, str(values.get("budget"))
        if self.budget not in values["budgets"]:
            raise BowtieError(f"{source}: budget is {self.budget!r}; choose one of {', '.join(values['budgets'])}")

    @classmethod
    def load(cls, path: Path) -> Self:
        """As YAML 1.2, which DVC reads too. In YAML 1.1, 010 would be eight and 5e-05 text."""
        try:
            return cls(YAML(typ="safe").load(path), str(path))
        except (OSError, YAMLError) as error:
            raise BowtieError(f"Cannot read {path}: {error}") from error

    def __getitem__(self, key: Key[Value]) -> Value:
        value, problems = self._validate(key, self.budget)
        self._refuse(problems)
        return value

    def raw(self, path: str, budget: str | None = None) -> Any:
        """The value as the file has it. Raises KeyError if there is none."""
        value = self.values
        for name in _names(path, budget or self.budget):
            if not isinstance(value, dict):
                raise KeyError(name)
            value = value[name]
        return value

    def validate(self, keys: Iterable[Key[Any]]) -> None:
        """The whole file, in every budget. One error names every bad or unknown key."""
        pairs = [(key, budget) for key in keys for budget in self.values["budgets"]]
        known = {("budget",), *(_names(key.path, budget) for key, budget in pairs)}
        unknown = [f"{path}: {_REMEDIES['extra_forbidden']}" for path in _paths_outside(known, self.values)]
        self._refuse([*unknown, *(problem for pair in pairs for problem in self._validate(*pair)[1])])

    def _validate(self, key: Key[Any], budget: str) -> tuple[Any, list[str]]:
        path = key.path.replace(_BUDGET, budget)
        try:
            return TypeAdapter(key.schema).validate_python(self.raw(key.path, budget)), []
        except KeyError:
            return None, [f"{path}: {_REMEDIES['missing']}"]
        except ValidationError as error:
            return None, [_explain(path, fault) for fault in error.errors()]

    def _refuse(self, problems: list[str]) -> None:
        if problems:
            raise BowtieError(f"{self.source} is not valid:", list(dict.fromkeys(problems)))


def _names(path: str, budget: str) -> tuple[str, ...]:
    return tuple(budget if name == _BUDGET else name for name in path.split("."))


def _paths_outside(known: set[tuple[str, ...]], values: Mapping[str, Any], *above: str) -> Iterator[str]:
    for name, value in values.items():
        path = (*above, name)
        if not any(other[: len(path)] == path for other in known):
            yield ".".join(map(str, path))
        elif path not in known and isinstance(value, dict):
            yield from _paths_outside(known, value, *path)


def _explain(path: str, fault: Mapping[str, Any]) -> str:
    found = "" if isinstance(fault["input"], dict) else f" (found {fault['input']!r})"
    return f"{'.'.join(map(str, (path, *fault['loc'])))}: {_REMEDIES.get(fault['type'], fault['msg'] + found)}"
