"""`nodeSelector` and node affinity: both must hold. Terms are alternatives; all of a term's expressions must hold."""

from collections.abc import Iterator, Sequence

from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.placement import PreferredNodes
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.selectors import NodeSelector, Requirement
from kubectl_explain_sched.scheduler.blockers import (
    AffinityConflict,
    Blocker,
    EnforcedAffinityUnmet,
    NodeAffinityUnmet,
    SelectorUnmet,
    Unmet,
)
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.base import Filter, Scores, scaled, unmet_terms


class NodeAffinity(Filter):
    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self.selector = cycle.pod.spec.node_selector
        self.required = cycle.pod.spec.affinity.node_affinity.required
        self.enforced = cycle.profile.args("NodeAffinity").added_affinity.required
        self.idle = not self.selector and self.required is None and self.enforced is None
        if self.required is not None and self.required.node_selector_terms:
            names = _named_nodes(self.required)
            if names == set():
                self.rejections = [AffinityConflict(self.required)]
            else:
                self.only = names

    def blockers(self, state: NodeState) -> Iterator[Blocker]:
        labels = state.labels
        if self.enforced is not None and not self.enforced.matches(state.name, labels):
            yield EnforcedAffinityUnmet(unmet_terms(self.enforced.node_selector_terms, state))
        if not self.selector.items() <= labels.items():
            failed = sorted(self.selector.items() - labels.items())
            yield SelectorUnmet(
                tuple(Unmet(Requirement(key, "In", (value,)), labels.get(key)) for key, value in failed)
            )
        if self.required is not None and not self.required.matches(state.name, labels):
            yield NodeAffinityUnmet(unmet_terms(self.required.node_selector_terms, state))


def selects(pod: Pod, state: NodeState) -> bool:
    """Whether the pod's own selector and required affinity allow the node."""
    required = pod.spec.affinity.node_affinity.required
    return pod.spec.node_selector.items() <= state.labels.items() and (
        required is None or required.matches(state.name, state.labels)
    )


def _named_nodes(required: NodeSelector) -> set[str] | None:
    """If every term names its node, as a DaemonSet's pods do, no other node is looked at."""
    named: set[str] = set()
    for term in required.node_selector_terms:
        lists = [set(each.values) for each in term.match_fields if (each.key, each.operator) == ("metadata.name", "In")]
        if not lists:
            return None
        named |= set.intersection(*lists)
    return named


def preferences(cycle: Cycle) -> tuple[PreferredNodes, ...]:
    added = cycle.profile.args("NodeAffinity").added_affinity
    return (*cycle.pod.spec.affinity.node_affinity.preferred, *added.preferred)


def score(cycle: Cycle, feasible: Sequence[NodeState]) -> Scores:
    wishes = preferences(cycle)
    if not wishes and cycle.release.node_affinity_score_skips:
        return None
    return scaled(
        [sum(wish.weight for wish in wishes if wish.preference.matches(each.name, each.labels)) for each in feasible]
    )
