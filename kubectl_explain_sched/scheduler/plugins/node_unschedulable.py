"""A cordoned node takes only pods that tolerate the cordon's taint."""

from collections.abc import Iterator

from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.placement import Taint
from kubectl_explain_sched.scheduler.blockers import Blocker, Cordoned
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.base import Filter

CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")


class NodeUnschedulable(Filter):
    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self.idle = cycle.pod.tolerates(CORDON)

    def blockers(self, state: NodeState) -> Iterator[Blocker]:
        if state.node.spec.unschedulable:
            yield Cordoned()
