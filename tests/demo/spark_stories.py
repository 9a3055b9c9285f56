"""Two Spark applications for the demo, built on a real control plane."""

from datetime import UTC, datetime

import pytest

from tests.support import objects
from tests.support.kube_api import ApiError
from tests.support.plane import node_of
from tests.support.spark_objects import NIGHTLY, Run, log_text

BATCH = {"pool": "batch"}


def _start(plane, wanted):
    """Create a pod, let the scheduler decide on it, and do the kubelet's part if it gets a node."""
    pod = plane.verdict(plane.create(wanted))
    if not node_of(pod):
        return pod
    state = {"running": {"startedAt": pod["metadata"]["creationTimestamp"]}}
    statuses = [
        {"name": each["name"], "image": each["image"], "imageID": "", "ready": True, "restartCount": 0, "state": state}
        for each in pod["spec"]["containers"]
    ]
    return plane.patch(pod, status={"phase": "Running", "containerStatuses": statuses})


def fragmented(plane):
    """`etl/nightly` runs on 8 of 12 executors. Each of the six batch nodes has room left, but not for 18Gi."""
    plane.create(*(objects.node(f"batch-{n}", cpu="16", memory="53Gi", labels=BATCH) for n in range(1, 7)))
    for n in range(4):
        size = {"cpu": "2", "memory": "19Gi", "limits": {"memory": "19Gi"}}
        plane.create(
            objects.pod(f"broker-{n}", namespace="kafka", node=f"batch-{n + 3}", owner="StatefulSet/broker", **size)
        )
    run = Run("nightly", NIGHTLY | {"spark.kubernetes.node.selector.pool": "batch"}, namespace="etl")
    plane.create(run.config_map())
    run.owner = _start(plane, run.driver(node_selector=BATCH))
    return [_start(plane, run.executor(id, node_selector=BATCH)) for id in range(1, 13)]


def refused_by_quota(plane):
    """`reports/monthly` has 3 of 6 executors. Returns its driver, and a log with the API server's real refusal.

    It has a node of its own, and starts the quota controller in place of any others.
    """
    pool = {"pool": "reports"}
    conf = {
        "spark.executor.instances": "6",
        "spark.executor.cores": "2",
        "spark.executor.memory": "8g",
        "spark.executor.memoryOverhead": "1g",
        "spark.kubernetes.node.selector.pool": "reports",
    }
    size = {"cpu": "2", "memory": "9Gi", "heap": "8192m", "node_selector": pool}
    plane.start_controllers("resourcequota")
    plane.create(objects.node("reports-1", cpu="16", memory="64Gi", labels=pool))
    team = plane.create(objects.quota("team", {"requests.memory": "36Gi"}, namespace="reports"))
    plane.wait_for(lambda: plane.get(team).get("status", {}).get("used"), "the quota's status")
    run = Run("monthly", conf, namespace="reports")
    plane.create(run.config_map())
    run.owner = driver = _start(plane, run.driver(node_selector=pool))
    for id in (1, 2, 3):
        _start(plane, run.executor(id, **size))
    with pytest.raises(ApiError, match="exceeded quota") as refusal:
        plane.create(run.executor(4, **size))
    at = datetime.now(UTC).strftime("%y/%m/%d %H:%M:%S")
    return driver, log_text(6, 3, refusal.value.message, at=at, namespace="reports")
