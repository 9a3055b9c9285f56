"""The few words that end a headline."""

from collections.abc import Sequence

from kubectl_explain_sched.diagnose.finding import Cause, Code

_TITLES = {
    Code.SCHEDULING_GATED: "a scheduling gate holds it",
    Code.NO_SCHEDULER: "its scheduler is not answering",
    Code.QUEUE_FULL: "its queue holds it",
    Code.GANG_WAITING: "its gang cannot start",
    Code.PLACEHOLDER_MISMATCH: "its placeholder is too small",
    Code.TOO_LARGE: "too large for its nodes",
    Code.FRAGMENTATION: "fragmentation",
    Code.INSUFFICIENT_CAPACITY: "its nodes are full",
    Code.INSUFFICIENT_RESOURCES: "no node has room",
    Code.TOO_MANY_PODS: "no free pod slot",
    Code.TAINT: "an untolerated taint",
    Code.CORDONED: "a cordon",
    Code.NODE_AFFINITY: "node labels do not match",
    Code.POD_AFFINITY: "pod affinity",
    Code.POD_ANTI_AFFINITY: "pod anti-affinity",
    Code.TOPOLOGY_SPREAD: "topology spread",
    Code.HOST_PORT: "its host port is taken",
    Code.VOLUME: "its volume",
    Code.DEVICE: "its devices",
    Code.NO_NODES: "there are no nodes",
    Code.AWAITING_PREEMPTION: "waiting for a preempted pod to go",
    Code.AWAITING_NODE: "a node is on its way",
    Code.AUTOSCALER_BLOCKED: "the autoscaler will not add a node",
    Code.SCHEDULER_DISAGREES: "the scheduler rejects it, but the replay finds a node",
    Code.IMAGE_PULL: "image pull",
    Code.CONTAINER_CONFIG: "container configuration",
    Code.VOLUME_MOUNT: "a volume does not mount",
    Code.NETWORK: "pod network",
    Code.INIT_CONTAINER: "an init container",
    Code.NODE_MISSING: "its node is missing",
    Code.KUBELET_REJECTED: "its node is too small",
    Code.UNDETERMINED: "the reason is undetermined",
}


def title(causes: Sequence[Cause]) -> str:
    """Of causes that hold together, the first two."""
    if causes[0].code is Code.AWAITING_NODE and causes[0].confidence == "possible":
        return "it needs a new node"
    return ", and ".join(_TITLES.get(cause.code, cause.code) for cause in causes[:2])
