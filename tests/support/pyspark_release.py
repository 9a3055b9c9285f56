"""Real releases of Spark, installed from PyPI's pyspark into the tools' cache on first use."""

import fcntl
import shutil
import subprocess
import sys

from tests.support.tools import CACHE, ToolError

RELEASES = ("3.5.10", "4.3.0")


def spark_home(release):
    """The directory that holds `bin/spark-submit` and `jars`."""
    prefix = CACHE / f"pyspark-{release}"
    marker = prefix / ".complete"
    if not marker.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / f"{prefix.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not marker.exists():
                _install(release, prefix)
                marker.touch()
    return prefix / "pyspark"


def _install(release, prefix):
    shutil.rmtree(prefix, ignore_errors=True)
    command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-compile",
        "--no-cache-dir",
        "--target",
        prefix,
    ]
    result = subprocess.run([*command, f"pyspark=={release}"], capture_output=True, text=True, check=False)
    if result.returncode:
        raise ToolError(f"could not install pyspark {release}:\n{(result.stdout + result.stderr)[-2000:]}")
