"""Keeps matching pods even across the domains of a node label: as a rule (DoNotSchedule), or as a score."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubectl_explain_sched.model import kinds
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


class _Domains:
    """The pods that one constraint counts, in each domain that it takes into account."""

    def __init__(self, cycle: Cycle, constraint: SpreadConstraint, keys: Sequence[str]) -> None:
        self.pod, self.constraint, self.keys = cycle.pod, constraint, keys
        self.key, self.selector = constraint.topology_key, constraint.label_selector
        self.own = int(self.matches(cycle.pod))
        self.on_node = Counter(
            state.name
            for pod, state in placed_matching(cycle, self.selector, [self.pod.namespace])
            if self.tallies(pod)
        )
        self.counts: dict[str, int] = {}
        for state in filter(self.includes, cycle.cluster.nodes.values()):
            domain = state.labels.get(self.key, "")
            self.counts[domain] = self.counts.get(domain, 0) + self.on_node[state.name]
        self._lowest: tuple[int, tuple[str, ...]] | None = None

    def matches(self, pod: Pod) -> bool:
        return pod.namespace == self.pod.namespace and self.selector is not None and self.selector.matches(pod.labels)

    def tallies(self, matching: Pod) -> bool:
        """A terminating pod is not counted, and an empty selector counts nothing."""
        return self.selector is not None and not self.selector.empty and not matching.terminating

    def includes(self, state: NodeState) -> bool:
        if not has_keys(state.labels, self.keys):
            return False
        if self.constraint.node_affinity_policy == "Honor" and not selects(self.pod, state):
            return False
        return self.constraint.node_taints_policy != "Honor" or all(
            self.pod.tolerates(taint) for taint in state.node.spec.taints if taint.filters
        )

    def shift(self, state: NodeState, delta: int) -> None:
        if self.includes(state):
            domain = state.labels[self.key]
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
