"""A node must declare the kubelet features that the pod relies on."""

from collections.abc import Iterator

from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.scheduler.blockers import Blocker, FeaturesMissing
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.base import Filter

_RESTART_ALL = "RestartAllContainersOnContainerExits"


class NodeDeclaredFeatures(Filter):
    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        containers = (*cycle.pod.spec.init_containers, *cycle.pod.spec.containers)
        actions = {rule.action for container in containers for rule in container.restart_policy_rules}
        self.idle = not (cycle.release.declared_features and "RestartAllContainers" in actions)

    def blockers(self, state: NodeState) -> Iterator[Blocker]:
        if _RESTART_ALL not in state.node.status.declared_features:
            yield FeaturesMissing((_RESTART_ALL,))
