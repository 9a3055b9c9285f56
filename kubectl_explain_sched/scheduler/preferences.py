"""Which of a pod's wishes a node leaves unmet. They lower its score, and never keep the pod off it."""

from collections.abc import Iterator
from dataclasses import dataclass

from kubectl_explain_sched.model.placement import PodAffinityTerm, PreferredNodes, Taint
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.scheduler.affinity_terms import matching, sees_all
from kubectl_explain_sched.scheduler.blockers import Unmet
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.pipeline import Replay
from kubectl_explain_sched.scheduler.plugins import inter_pod_affinity, node_affinity, taint_toleration
from kubectl_explain_sched.scheduler.plugins.base import unmet_in


@dataclass(frozen=True)
class NodeWishUnmet:
    wish: PreferredNodes
    unmet: tuple[Unmet, ...]
    met_on: int
    """How many of the feasible nodes meet it."""


@dataclass(frozen=True)
class PodWishUnmet:
    """No pod that it would like to be near is in the node's domain, or `pods` that it would like to avoid are."""

    term: PodAffinityTerm
    weight: int
    domain: str | None
    pods: tuple[Pod, ...]


@dataclass(frozen=True)
class TaintDisliked:
    taint: Taint


UnmetWish = NodeWishUnmet | PodWishUnmet | TaintDisliked


def unmet_wishes(replay: Replay, node: str) -> Iterator[UnmetWish]:
    cycle, nodes = Cycle(replay.pod, replay.cluster), replay.cluster.nodes
    state = nodes[node]
    for wish in node_affinity.preferences(cycle):
        if not wish.preference.matches(node, state.labels):
            met_on = sum(wish.preference.matches(name, nodes[name].labels) for name in replay.feasible)
            yield NodeWishUnmet(wish, unmet_in(wish.preference, state), met_on)
    for term, weight in inter_pod_affinity.wishes(replay.pod):
        key, domain = term.topology_key, state.labels.get(term.topology_key)
        near = tuple(
            pod for pod, other in matching(term, cycle) if domain is not None and other.labels.get(key) == domain
        )
        if near if weight < 0 else (not near and sees_all(term, cycle)):
            yield PodWishUnmet(term, abs(weight), domain, near)
    yield from map(TaintDisliked, taint_toleration.disliked(replay.pod, state))
