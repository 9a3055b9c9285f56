"""The suite runs on the cluster that --disposable-kubeconfig names, or else on a local control plane of its own."""

import secrets
from dataclasses import replace
from pathlib import Path

import pytest

from tests.kind.disposable import Disposable
from tests.support.objects import node
from tests.support.processes import wait_for


def pytest_addoption(parser):
    parser.addoption("--disposable-kubeconfig", help="a cluster with two or more untainted nodes that may be changed")
    parser.addoption("--agent-image", help="REPOSITORY:TAG of the agent's image, which that cluster's nodes can run")


@pytest.fixture
def image(request):
    """None where no pod can run."""
    return request.config.getoption("--agent-image", None)


@pytest.fixture
def cluster(request):
    """In a namespace of its own."""
    if (named := request.config.getoption("--disposable-kubeconfig", None)) is not None:
        if not Path(named).is_file():
            pytest.exit(f"--disposable-kubeconfig {named!r} is not a file", pytest.ExitCode.USAGE_ERROR)
        whole = Disposable(Path(named).absolute())
    else:
        plane = request.getfixturevalue("plane")
        plane.create(node("control-plane", taints=["node-role.kubernetes.io/control-plane:NoSchedule"]))
        plane.create(*(node(f"worker-{number}") for number in (1, 2, 3)))
        plane.start_controllers("deployment", "replicaset", "resourcequota", "serviceaccount")
        plane.sync_scheduler()
        whole = Disposable(plane.kubeconfig())
    whole.kubectl("wait", "nodes", "--all", "--for=condition=Ready", "--timeout=5m")
    # A node keeps its not-ready taint for a moment after it is ready.
    wait_for(lambda: "node.kubernetes.io/not-ready" not in whole.kubectl("get", "nodes", "-o", "json"), "ready nodes")
    own = replace(whole, namespace=f"e2e-{secrets.token_hex(3)}")
    own.kubectl("create", "namespace", own.namespace)
    wait_for(lambda: own.get("serviceaccounts")["items"], "the default service account")
    yield own
    own.kubectl("delete", "deployments,pods", "--all", "--force", "--grace-period=0", "--wait=false")
    own.kubectl("delete", "namespace", own.namespace, "--wait=false")
