"""NoSchedule and NoExecute taints keep a pod off a node; PreferNoSchedule taints lower its score."""

from collections.abc import Iterator, Sequence

from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.placement import Taint
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.scheduler.blockers import Blocker, UntoleratedTaint
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.base import MAX_SCORE, Filter, Scores, scaled

UNNAMED_TAINT = "node(s) had untolerated taint(s)"


class TaintToleration(Filter):
    def blockers(self, state: NodeState) -> Iterator[Blocker]:
        for taint in state.node.spec.taints:
            if taint.filters and not self.cycle.pod.tolerates(taint):
                named = f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}"
                yield UntoleratedTaint(taint, reason=UNNAMED_TAINT if self.cycle.release.taint_is_unnamed else named)


def disliked(pod: Pod, state: NodeState) -> list[Taint]:
    taints = state.node.spec.taints
    return [taint for taint in taints if taint.effect == "PreferNoSchedule" and not pod.tolerates(taint)]


def score(cycle: Cycle, feasible: Sequence[NodeState]) -> Scores:
    return [MAX_SCORE - value for value in scaled([len(disliked(cycle.pod, state)) for state in feasible])]
