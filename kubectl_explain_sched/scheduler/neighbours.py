"""Finding the pods that a rule is about, and the nodes that they are on."""

from collections.abc import Callable, Hashable, Iterable, Iterator

from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.selectors import LabelSelector
from kubectl_explain_sched.scheduler.cycle import Cycle

Placed = Iterator[tuple[Pod, NodeState]]


def placed_where(cycle: Cycle, key: Hashable, test: Callable[[Pod], bool], namespace: str | None = None) -> Placed:
    """The pods on known nodes that pass `test`, which `key` names."""
    return on_nodes(cycle, cycle.cluster.pods_where(("placed", key), lambda pod: test(pod) and pod.placed, namespace))


def on_nodes(cycle: Cycle, placed: Iterable[Pod]) -> Placed:
    nodes = cycle.cluster.nodes
    for pod in placed:
        if state := nodes.get(pod.spec.node_name):
            yield pod, state


def placed_matching(cycle: Cycle, selector: LabelSelector | None, namespaces: Iterable[str | None]) -> Placed:
    """In each of `namespaces`; None is all of them."""
    if selector is not None:
        for namespace in namespaces:
            yield from placed_where(cycle, selector.requirements, lambda pod: selector.matches(pod.labels), namespace)
