import os
import subprocess

import pytest

from tests.support import tools


@pytest.fixture(scope="session")
def promtool():
    """Runs the real one, and fails unless it is content."""
    try:
        path = tools.promtool()
    except tools.ToolError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))

    def run(*arguments, stdin=""):
        result = subprocess.run([path, *arguments], input=stdin, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run
