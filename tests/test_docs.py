"""Every Python example in the README and the manual runs."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
EXAMPLES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch, capsys):
    if any("CNNFeatures" in block for block in EXAMPLES[page]):
        pytest.importorskip("timm", reason="needs the images extra")
    monkeypatch.chdir(tmp_path)
    scope = {"__name__": "example"}
    for block in EXAMPLES[page]:
        exec(compile(block, page, "exec"), scope)
    assert capsys.readouterr().out
