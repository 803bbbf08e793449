"""Pages of docs/ whose tables a script writes from the figures in metrics/."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Page:
    name: str
    script: str
    tables: Callable[[], list[str]]

    @property
    def path(self) -> Path:
        return ROOT / "docs" / f"{self.name}.md"

    def text(self) -> str:
        marker = f"<!-- benchmarks/{self.script}.py writes everything below this line. -->\n"
        prose = self.path.read_text(encoding="utf-8").partition(marker)[0]
        return "\n".join([prose + marker, *self.tables()])

    def write(self) -> None:
        self.path.write_text(self.text(), encoding="utf-8")
