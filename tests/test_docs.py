import re

import pytest

from benchmarks import claims, comparisons, records, reference, speed
from tests.project import ROOT


@pytest.mark.parametrize(
    "page", [claims.PAGE, reference.PAGE, comparisons.PAGE, speed.PAGE, records.PAGE], ids=lambda page: page.name
)
def test_a_generated_page_is_its_committed_figures(page):
    assert page.path.read_text(encoding="utf-8") == page.text()


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
