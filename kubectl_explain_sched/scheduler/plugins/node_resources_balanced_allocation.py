"""Prefers a node whose resources would be used in equal shares."""

import math
from collections.abc import Sequence

from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.quantity import Amounts
from kubectl_explain_sched.model.requests import pod_requests
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.base import MAX_SCORE, Scores
from kubectl_explain_sched.scheduler.plugins.node_resources_fit import scored_resources


def score(cycle: Cycle, feasible: Sequence[NodeState]) -> Scores:
    requests = pod_requests(cycle.pod, cycle.release)
    configured = cycle.profile.args("NodeResourcesBalancedAllocation").resources
    names = [each.name for each in scored_resources(configured, requests)]
    if cycle.release.balance_skips_best_effort and not any(requests.get(name) for name in names):
        return None
    if cycle.release.balance_scores_the_change:
        return [50 + (50 + _balance(state, names, requests) - _balance(state, names, {})) // 2 for state in feasible]
    return [_balance(state, names, requests) for state in feasible]


def _balance(state: NodeState, names: list[str], requests: Amounts) -> int:
    shares = [
        min(1.0, (state.requested.get(name, 0) + requests.get(name, 0)) / room)
        for name in names
        if (room := state.allocatable.get(name, 0))
    ]
    return int((1 - _deviation(shares)) * MAX_SCORE)


def _deviation(shares: list[float]) -> float:
    if len(shares) <= 2:
        return abs((shares[0] - shares[-1]) / 2) if shares else 0.0
    mean = _plain_sum(shares) / len(shares)
    return math.sqrt(_plain_sum([(share - mean) * (share - mean) for share in shares]) / len(shares))


def _plain_sum(values: list[float]) -> float:
    """From Python 3.12 `sum` corrects rounding errors, which the scheduler keeps."""
    result = 0.0
    for value in values:
        result += value
    return result
