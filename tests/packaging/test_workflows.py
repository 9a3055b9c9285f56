import re

from tests.packaging.installed import ROOT, run
from tests.support.tools import tool

WORKFLOWS = sorted((ROOT / ".github" / "workflows").glob("*.yaml"))


def test_actionlint_finds_nothing_wrong():
    assert [path.stem for path in WORKFLOWS] == ["ci", "release"]
    assert run(tool("actionlint"), *WORKFLOWS, cwd=ROOT) == ""


def test_every_make_target_that_a_workflow_or_a_page_runs_exists():
    pages = [*WORKFLOWS, ROOT / ".ci" / "run", ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    used = {
        name
        for page in pages
        for name in re.findall(r"(?m)(?:^|`|run: )make ([a-z-]+)(?=$|`| +[A-Z#])", page.read_text())
    }
    assert "dist" in used
    assert used <= set(re.findall(r"(?m)^([a-z-]+):", (ROOT / "Makefile").read_text()))
