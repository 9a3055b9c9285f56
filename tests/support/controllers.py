"""Driving the real workload controllers, with the one duty of a kubelet that they wait for."""

from tests.support.kube_api import ApiError
from tests.support.plane import node_of, scheduler_message

WORKLOAD_CONTROLLERS = ("deployment", "replicaset", "statefulset", "daemonset", "job", "resourcequota")


def create_quota(plane, quota):
    """Create it, and wait until the controller has counted it and admission enforces it."""
    stored = plane.create(quota)
    plane.wait_for(lambda: plane.get(stored).get("status", {}).get("used"), "the quota's status")
    return stored


def failed_create(plane, containing=""):
    """Wait for a FailedCreate event, and return its message."""

    def found():
        events = plane.items("Event", field_selector="reason=FailedCreate")
        return next((event["message"] for event in events if containing in event["message"]), None)

    return plane.wait_for(found, "a FailedCreate event")


def run_bound_pods(plane):
    """Mark bound pods ready and remove terminating ones, as a kubelet would. Returns the pods that stay."""
    pods = []
    for pod in plane.items("Pod"):
        try:
            if pod["metadata"].get("deletionTimestamp"):
                plane.delete(pod)
            elif node_of(pod) and pod["status"]["phase"] == "Pending":
                ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
                pods.append(plane.patch(pod, status=ready))
            else:
                pods.append(pod)
        except ApiError as error:
            if error.code != 404:
                raise
    return pods


def settle(plane, *, running, pending=0, image=None):
    """Play kubelet until so many pods (of `image`) run and so many have been turned down by the scheduler."""

    def reached():
        pods = [pod for pod in run_bound_pods(plane) if image in (None, pod["spec"]["containers"][0]["image"])]
        counts = (
            sum(map(bool, map(node_of, pods))),
            sum(not node_of(pod) and bool(scheduler_message(pod)) for pod in pods),
        )
        return counts == (running, pending) and len(pods) == running + pending

    plane.wait_for(reached, f"{running} running and {pending} pending pods")
