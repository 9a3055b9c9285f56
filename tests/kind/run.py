"""Runs this folder's suite on a new kind cluster, and deletes the cluster: `make kind-test`."""

import secrets
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.tools import DEFAULT_VERSION

HERE = Path(__file__).parent
IMAGE = "explain-sched-agent:kind-test"


def run(*command):
    if status := subprocess.call(list(map(str, command))):
        sys.exit(f"error: {Path(command[0]).name} {command[1]} exited {status}")


def main():
    if missing := [program for program in ("docker", "kind") if not shutil.which(program)]:
        sys.exit(f"error: make kind-test needs {' and '.join(missing)} on PATH")
    run("docker", "build", "--tag", IMAGE, HERE.parents[1])
    name = f"--name=explain-sched-{secrets.token_hex(3)}"
    with tempfile.TemporaryDirectory() as folder:
        # Given a file, kind leaves the user's kubeconfig and current context alone.
        kubeconfig = Path(folder, "kubeconfig")
        nodes = (f"--config={HERE / 'cluster.yaml'}", f"--image=kindest/node:v{DEFAULT_VERSION}")
        try:
            run("kind", "create", "cluster", name, f"--kubeconfig={kubeconfig}", *nodes, "--wait=5m")
            run("kind", "load", "docker-image", IMAGE, name)
            run(sys.executable, "-m", "pytest", HERE, f"--disposable-kubeconfig={kubeconfig}", f"--agent-image={IMAGE}")
        finally:
            run("kind", "delete", "cluster", name, f"--kubeconfig={kubeconfig}")


if __name__ == "__main__":
    main()
