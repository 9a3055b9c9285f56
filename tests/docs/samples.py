"""Sample output in the manual: a `console` block that starts with a `--demo` command holds what that prints.

`python -m tests.docs.samples` writes them all again.
"""

import os
import re
import shlex
import subprocess
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLE = re.compile(r"^```console\n\$ kubectl explain-scheduling (--demo\b.*)\n((?:.*\n)*?)```$", re.MULTILINE)


def output_of(arguments):
    plugin = Path(sysconfig.get_path("scripts"), "kubectl-explain_scheduling")
    environment = {key: value for key, value in os.environ.items() if key not in ("COLUMNS", "LC_ALL")}
    environment["PYTHONIOENCODING"] = "utf-8"
    command = [plugin, *shlex.split(arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=environment, check=True, cwd=ROOT).stdout


def refreshed(text):
    return SAMPLE.sub(
        lambda found: f"```console\n$ kubectl explain-scheduling {found[1]}\n{output_of(found[1])}```", text
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(refreshed(page.read_text("utf-8")), "utf-8")
