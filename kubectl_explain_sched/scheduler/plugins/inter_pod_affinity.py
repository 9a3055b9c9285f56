"""Pods that must, must not, or would rather share a domain. The rules of pods that are already there count too."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeVar

from kubectl_explain_sched.model.meta import Key
from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.placement import PodAffinityTerm
from kubectl_explain_sched.model.pod import NO_AFFINITY, Pod
from kubectl_explain_sched.scheduler.affinity_terms import as_stored, matches, matching, sees_all, terms_of
from kubectl_explain_sched.scheduler.blockers import Blocker, PodAffinityUnmet, PodAntiAffinity, Repelled
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.neighbours import Placed, on_nodes, placed_where
from kubectl_explain_sched.scheduler.plugins.base import MAX_SCORE, Filter, Scores, has_keys

V = TypeVar("V")
_ByDomain = dict[str, dict[Key, V]]
"""By the value of one topology key. A domain without pods has no entry."""


def with_pod_rules(cycle: Cycle) -> Placed:
    """The pods on nodes that have any pod affinity or anti-affinity."""

    def has_rules(pod: Pod) -> bool:
        return pod.spec.affinity is not NO_AFFINITY and any(terms_of(pod, preferred=True))

    return placed_where(cycle, "pod rules", has_rules)


def repelling(cycle: Cycle) -> Placed:
    """The pods on nodes whose required anti-affinity could be about this pod, going by one label of each term."""
    return on_nodes(cycle, cycle.cluster.pods_under("repelling", _labels_repelled, [None, *cycle.pod.labels.items()]))


def _labels_repelled(pod: Pod) -> Sequence[tuple[str, str] | None]:
    """A pod that has none of these labels matches none of its terms. None stands for a term that any pod may match."""
    terms = pod.spec.affinity.pod_anti_affinity.required
    if not terms or not pod.placed:
        return ()
    marks: list[tuple[str, str] | None] = []
    for selector in (term.label_selector for term in terms if term.label_selector):
        if selector.match_labels:
            marks.append(min(selector.match_labels.items()))
        elif listed := next((each for each in selector.match_expressions if each.operator == "In"), None):
            marks += [(listed.key, value) for value in listed.values]
        else:
            marks.append(None)
    return marks


class InterPodAffinity(Filter):
    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        pod, affinity = cycle.pod, cycle.pod.spec.affinity
        self.near = [as_stored(term, pod, cycle.release) for term in affinity.pod_affinity.required]
        self.apart = [as_stored(term, pod, cycle.release) for term in affinity.pod_anti_affinity.required]
        self.friends: dict[str, _ByDomain[Pod]] = {term.topology_key: {} for term in self.near}
        self.rivals: list[_ByDomain[Pod]] = [{} for _ in self.apart]
        self.repellers: dict[str, _ByDomain[tuple[Pod, PodAffinityTerm]]] = {}
        self.befriended: set[Key] = set()
        self.friends_known = all(sees_all(term, cycle) for term in self.near)
        self.likes_itself = self._is_friend(pod)
        for term in (*self.near[:1], *self.apart):
            for other, state in matching(term, cycle):
                self._count_for_own_rules(other, state, 1)
        for other, state in repelling(cycle):
            self._count_for_its_rules(other, state, 1)
        self.skipped = not (self.near or self.apart or self.repellers)

    def blockers(self, state: NodeState) -> Iterator[Blocker]:
        labels = state.labels
        if self.near:
            yield from self._missing_friends(state)
        for term, rivals in zip(self.apart, self.rivals, strict=True):
            if (domain := labels.get(term.topology_key)) is not None and domain in rivals:
                yield PodAntiAffinity(tuple(rivals[domain].values()), term, domain)
        for key, repellers in self.repellers.items():
            if (domain := labels.get(key)) is not None and domain in repellers:
                pods, terms = zip(*repellers[domain].values(), strict=True)
                yield Repelled(pods, terms[0], domain)

    def move(self, pod: Pod, state: NodeState, delta: int) -> None:
        self._count_for_own_rules(pod, state, delta)
        self._count_for_its_rules(pod, state, delta)
        self.skipped = not (self.near or self.apart or self.repellers)

    def suppose(self, pod: Pod, state: NodeState, delta: int) -> None:
        """Upstream drops the plugin for the cycle if no pod on a node concerns it, and so overlooks nominated ones."""
        if not self.skipped:
            self._count_for_own_rules(pod, state, delta)
            self._count_for_its_rules(pod, state, delta)

    def _is_friend(self, pod: Pod) -> bool:
        """One pod has to match all of the terms; two pods that match one each do not do."""
        return bool(self.near) and all(matches(term, self.cycle.pod, pod, self.cycle) for term in self.near)

    def _missing_friends(self, state: NodeState) -> Iterator[Blocker]:
        # The first pod of a group that wants to be with itself may go to any node that has the keys.
        may_be_first = self.likes_itself and not self.befriended
        if may_be_first and has_keys(state.labels, self.friends):
            return
        for term in self.near:
            domain = state.labels.get(term.topology_key)
            alone = self.friends_known and not may_be_first and domain not in self.friends[term.topology_key]
            if domain is None or alone:
                yield PodAffinityUnmet(term, domain, len(self.befriended))

    def _count_for_own_rules(self, pod: Pod, state: NodeState, delta: int) -> None:
        if self._is_friend(pod):
            for key in self.friends.keys() & state.labels.keys():
                _tally(self.friends[key], state.labels[key], pod, pod, delta)
                (self.befriended.add if delta > 0 else self.befriended.discard)(pod.key)
        for term, rivals in zip(self.apart, self.rivals, strict=True):
            if term.topology_key in state.labels and matches(term, self.cycle.pod, pod, self.cycle):
                _tally(rivals, state.labels[term.topology_key], pod, pod, delta)

    def _count_for_its_rules(self, pod: Pod, state: NodeState, delta: int) -> None:
        for term in pod.spec.affinity.pod_anti_affinity.required:
            key = term.topology_key
            if key in state.labels and matches(term, pod, self.cycle.pod, self.cycle):
                _tally(self.repellers.setdefault(key, {}), state.labels[key], pod, (pod, term), delta)
                if not self.repellers[key]:
                    del self.repellers[key]


def _tally(by_domain: _ByDomain[V], domain: str, pod: Pod, entry: V, delta: int) -> None:
    entries = by_domain.setdefault(domain, {})
    if delta > 0:
        entries.setdefault(pod.key, entry)
    else:
        entries.pop(pod.key, None)
    if not entries:
        del by_domain[domain]


def wishes(pod: Pod) -> Iterator[tuple[PodAffinityTerm, int]]:
    """Its preferred terms, each with its weight: negative for anti-affinity."""
    for rules, sign in ((pod.spec.affinity.pod_affinity, 1), (pod.spec.affinity.pod_anti_affinity, -1)):
        for wish in rules.preferred:
            yield wish.pod_affinity_term, sign * wish.weight


def _pulls(cycle: Cycle) -> Iterator[tuple[str, NodeState, int]]:
    """Each pull or push on a domain: the topology key, the node of the pod that causes it, and its weight."""
    args = cycle.profile.args("InterPodAffinity")
    own = list(wishes(cycle.pod))
    if args.ignore_preferred_terms_of_existing_pods and not own:
        return
    for term, weight in own:
        yield from ((term.topology_key, state, weight) for _, state in matching(term, cycle))
    for other, state in with_pod_rules(cycle):
        required = [(term, args.hard_pod_affinity_weight) for term in other.spec.affinity.pod_affinity.required]
        for term, weight in (*required, *wishes(other)):
            if weight and matches(term, other, cycle.pod, cycle):
                yield term.topology_key, state, weight


def score(cycle: Cycle, feasible: Sequence[NodeState]) -> Scores:
    pull: dict[str, Counter[str]] = {}
    for key, state, weight in _pulls(cycle):
        if key in state.labels:
            pull.setdefault(key, Counter())[state.labels[key]] += weight
    if not pull:
        return None
    raw = [sum(pull[key][state.labels[key]] for key in pull if key in state.labels) for state in feasible]
    least, most = min(raw), max(raw)
    return [int(MAX_SCORE * ((value - least) / (most - least))) if most > least else 0 for value in raw]
