"""The fewest and least important pods to evict from one node, and the choice between nodes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.policy import PodDisruptionBudget
from kubectl_explain_sched.scheduler.filters import Filters

# Added to each victim's priority before they are summed, so that one more victim always counts against a node.
_PRIORITY_OFFSET = 2**31


@dataclass(frozen=True)
class Candidate:
    node: str
    victims: tuple[Pod, ...]
    violations: int
    """How many of the victims a PodDisruptionBudget protects. A budget never forbids preemption."""
    budgets: tuple[PodDisruptionBudget, ...] = ()
    """The budgets that it would break."""
    interchangeable: bool = False
    """Whether a victim and a pod that is spared have the same priority and start time, so that either might go."""


def choose_victims(filters: Filters, state: NodeState) -> Candidate:
    """Take all pods of lower priority off the node, then put each back if the pod still fits: protected ones first."""
    cycle = filters.cycle

    def importance(pod: Pod) -> tuple[int, datetime]:
        return -pod.priority, pod.status.start_time or cycle.cluster.now

    lower = sorted((pod for pod in state.pods if pod.priority < cycle.pod.priority), key=importance)
    broken = dict(zip((pod.key for pod in lower), _broken_budgets(lower, cycle.cluster), strict=True))
    filters.suppose(lower, state, -1)
    remaining, victims, spared = state.without(*lower), [], set()
    for pod in sorted(lower, key=lambda pod: not broken[pod.key]):
        filters.suppose([pod], state, 1)
        if filters.passes(fuller := remaining.with_pod(pod)):
            remaining = fuller
            spared.add(importance(pod))
        else:
            filters.suppose([pod], state, -1)
            victims.append(pod)
    filters.suppose(victims, state, 1)
    if cycle.release.victims_sorted_by_priority:
        victims.sort(key=importance)
    return Candidate(
        state.name,
        tuple(victims),
        sum(bool(broken[pod.key]) for pod in victims),
        tuple({budget.key: budget for pod in victims for budget in broken[pod.key]}.values()),
        any(importance(pod) in spared for pod in victims),
    )


def _broken_budgets(pods: Sequence[Pod], cluster: Cluster) -> Iterator[list[PodDisruptionBudget]]:
    """For each pod, the budgets that would be overdrawn if it went after all those before it."""
    spent: Counter[tuple[str, str]] = Counter()
    for pod in pods:
        covering = [budget for budget in cluster.all(kinds.BUDGET, pod.namespace) if _covers(budget, pod)]
        spent.update(budget.key for budget in covering)
        yield [budget for budget in covering if spent[budget.key] > budget.status.disruptions_allowed]


def _covers(budget: PodDisruptionBudget, pod: Pod) -> bool:
    """Unlike the eviction API, the scheduler reads an empty selector as matching nothing."""
    selector = budget.spec.selector
    if selector is None or selector.empty or not pod.labels:
        return False
    return selector.matches(pod.labels) and pod.name not in budget.status.disrupted_pods


def best_of(candidates: Sequence[Candidate], now: datetime) -> tuple[Candidate, ...]:
    """Fewest broken budgets, lowest top priority, lowest sum of priorities, fewest victims, then the youngest."""

    def harm(candidate: Candidate) -> tuple[int, int, int, int, float]:
        victims = candidate.victims
        top = max(pod.priority for pod in victims)
        oldest = min(pod.status.start_time or now for pod in victims if pod.priority == top)
        summed = sum(pod.priority + _PRIORITY_OFFSET for pod in victims)
        # Upstream takes the first victim for the highest, which it was not while protected pods were listed first.
        return candidate.violations, victims[0].priority, summed, len(victims), -oldest.timestamp()

    harms = [(harm(candidate), candidate) for candidate in candidates if candidate.victims]
    least = min((value for value, _ in harms), default=None)
    return tuple(candidate for value, candidate in harms if value == least)
