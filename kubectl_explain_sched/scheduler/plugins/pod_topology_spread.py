"""Keeps matching pods even across the domains of a node label: as a rule (DoNotSchedule), or as a score."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.placement import HOSTNAME, SpreadConstraint
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.scheduler.blockers import Blocker, Skew, SpreadLabelMissing
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.default_spread import default_constraints, uses_system_defaults
from kubectl_explain_sched.scheduler.neighbours import placed_matching
from kubectl_explain_sched.scheduler.plugins.base import MAX_SCORE, Filter, Scores, has_keys, rounded
from kubectl_explain_sched.scheduler.plugins.node_affinity import selects


def constraints_of(cycle: Cycle, when: str) -> list[SpreadConstraint]:
    """The pod's own, with `matchLabelKeys` merged in; the profile's defaults if it has none of either kind."""
    pod = cycle.pod
    if not pod.spec.topology_spread_constraints:
        return default_constraints(cycle, when)
    return [_merged(each, pod) for each in pod.spec.topology_spread_constraints if each.when_unsatisfiable == when]


def _merged(constraint: SpreadConstraint, pod: Pod) -> SpreadConstraint:
    selector = constraint.label_selector
    own = {key: pod.labels[key] for key in constraint.match_label_keys if key in pod.labels}
    if selector is None or not own:
        return constraint
    return replace(constraint, label_selector=selector.narrowed(own))


def domains_of(pod: Pod, constraint: SpreadConstraint, keys: Sequence[str], cluster: Cluster) -> dict[str, str]:
    """The domain of each node that the constraint takes into account, by node name."""
    honours_affinity, honours_taints = (
        constraint.node_affinity_policy == "Honor",
        constraint.node_taints_policy == "Honor",
    )

    def domain(state: NodeState) -> str | None:
        if not has_keys(state.labels, keys) or (honours_affinity and not selects(pod, state)):
            return None
        if honours_taints and not all(pod.tolerates(taint) for taint in state.node.spec.taints if taint.filters):
            return None
        return state.labels.get(constraint.topology_key, "")

    # What-ifs mostly change pods, so the nodes as they were read are judged once for all of them.
    affinity = honours_affinity and (pod.spec.node_selector, pod.spec.affinity.node_affinity.required)
    key = "spread domains", constraint.topology_key, *keys, repr((affinity, honours_taints and pod.spec.tolerations))
    actual = cluster.actual
    found = actual.memo(key, lambda: {name: domain(state) for name, state in actual.nodes.items()})
    changed = {node.name: domain(cluster.nodes[node.name]) for _, node in cluster.differences(kinds.NODE) if node}
    return {name: each for name, each in (found | changed).items() if each is not None and name in cluster.nodes}


class _Domains:
    """The pods that one constraint counts, in each domain that it takes into account."""

    def __init__(self, cycle: Cycle, constraint: SpreadConstraint, keys: Sequence[str]) -> None:
        self.pod, self.constraint = cycle.pod, constraint
        self.key, self.selector = constraint.topology_key, constraint.label_selector
        self.own = int(self.matches(cycle.pod))
        self.on_node = Counter(
            state.name
            for pod, state in placed_matching(cycle, self.selector, [self.pod.namespace])
            if self.tallies(pod)
        )
        self.domains = domains_of(self.pod, constraint, keys, cycle.cluster)
        self.counts = dict.fromkeys(self.domains.values(), 0)
        for name in self.on_node.keys() & self.domains.keys():
            self.counts[self.domains[name]] += self.on_node[name]
        self._lowest: tuple[int, tuple[str, ...]] | None = None

    def matches(self, pod: Pod) -> bool:
        return pod.namespace == self.pod.namespace and self.selector is not None and self.selector.matches(pod.labels)

    def tallies(self, matching: Pod) -> bool:
        """A terminating pod is not counted, and an empty selector counts nothing."""
        return self.selector is not None and not self.selector.empty and not matching.terminating

    def shift(self, state: NodeState, delta: int) -> None:
        if (domain := self.domains.get(state.name)) is not None:
            # Blockers keep the counts that they were made from.
            self.counts = self.counts | {domain: self.counts.get(domain, 0) + delta}
            self._lowest = None

    def skew(self, domain: str) -> Skew | None:
        if self._lowest is None:
            if len(self.counts) < (self.constraint.min_domains or 1):
                self._lowest = 0, ()
            else:
                least = min(self.counts.values())
                self._lowest = least, tuple([name for name, count in self.counts.items() if count == least])
        minimum, emptiest = self._lowest
        skew = self.counts.get(domain, 0) + self.own - minimum
        if skew <= self.constraint.max_skew:
            return None
        return Skew(self.constraint, domain, skew, minimum, emptiest, self.counts)


class PodTopologySpread(Filter):
    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        constraints = constraints_of(cycle, "DoNotSchedule")
        keys = [each.topology_key for each in constraints]
        self.rules = [_Domains(cycle, each, keys) for each in constraints]
        self.idle = not constraints
        self.counted = self.idle or cycle.knows(kinds.POD, cycle.pod.namespace, "topology spread")

    def blockers(self, state: NodeState) -> Iterator[Blocker]:
        for rule in self.rules:
            domain = state.labels.get(rule.key)
            if domain is None:
                yield SpreadLabelMissing(rule.constraint)
            elif self.counted and (skew := rule.skew(domain)):
                yield skew

    def move(self, pod: Pod, state: NodeState, delta: int) -> None:
        for rule in self.rules:
            if rule.matches(pod) and rule.tallies(pod):
                rule.shift(state, delta)

    def suppose(self, pod: Pod, state: NodeState, delta: int) -> None:
        """Upstream forgets here that terminating pods and empty selectors count for nothing."""
        for rule in self.rules:
            if rule.matches(pod):
                rule.shift(state, delta)


def score(cycle: Cycle, feasible: Sequence[NodeState]) -> Scores:
    constraints = constraints_of(cycle, "ScheduleAnyway")
    if not constraints:
        return None
    # Under the system defaults a node without a key just omits that term; otherwise it scores 0.
    keys = [] if uses_system_defaults(cycle) else [each.topology_key for each in constraints]
    ranked = [state for state in feasible if has_keys(state.labels, keys)]
    crowding = dict.fromkeys((state.name for state in ranked), 0.0)
    for constraint in constraints:
        rule, key = _Domains(cycle, constraint, keys), constraint.topology_key
        size = len(ranked) if key == HOSTNAME else len({state.labels.get(key, "") for state in ranked})
        weight = math.log(size + 2)
        for state in ranked:
            if key in state.labels:
                count = rule.on_node[state.name] if key == HOSTNAME else rule.counts.get(state.labels[key], 0)
                crowding[state.name] += count * weight + (constraint.max_skew - 1)
    raw = {name: rounded(value) for name, value in crowding.items()}
    least, most = min(raw.values(), default=0), max(raw.values(), default=0)
    scores = {name: MAX_SCORE * (most + least - value) // most if most else MAX_SCORE for name, value in raw.items()}
    return [scores.get(state.name, 0) for state in feasible]
