import re

import pytest

from benchmarks import comparisons, reference
from tests.project import ROOT


@pytest.mark.parametrize("script", [reference, comparisons], ids=["results", "comparisons"])
def test_a_generated_page_is_its_committed_figures(script):
    assert script.PAGE.read_text(encoding="utf-8") == script.page()


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
