"""Blockers in where other pods are: spread and pod affinity."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kubectl_explain_sched.model.placement import PodAffinityTerm, SpreadConstraint
from kubectl_explain_sched.scheduler.blockers.base import Blocker, ByPods


@dataclass(frozen=True)
class Skew(Blocker):
    """With the pod in `domain` the skew would be `skew`, above the constraint's `max_skew`."""

    constraint: SpreadConstraint
    domain: str
    skew: int
    minimum: int
    emptiest: tuple[str, ...]
    """The domains that hold the minimum. Empty if it is 0 only because there are fewer than `min_domains`."""
    counts: Mapping[str, int] = field(default_factory=dict, compare=False, repr=False)
    """Matching pods in each eligible domain."""

    plugin = "PodTopologySpread"
    reason = "node(s) didn't match pod topology spread constraints"
    resolvable = True


@dataclass(frozen=True)
class SpreadLabelMissing(Blocker):
    constraint: SpreadConstraint

    plugin = "PodTopologySpread"
    reason = f"{Skew.reason} (missing required label)"


@dataclass(frozen=True)
class PodAffinityUnmet(Blocker):
    """No pod in `domain` matches all of the required terms. `domain` is None if the node lacks the term's key."""

    term: PodAffinityTerm
    domain: str | None
    matching: int = 0
    """How many pods that match all the terms there are in the other domains."""

    plugin = "InterPodAffinity"
    reason = "node(s) didn't match pod affinity rules"


@dataclass(frozen=True)
class PodAntiAffinity(ByPods):
    """The pod's own `term` keeps it away from these pods in `domain`."""

    term: PodAffinityTerm
    domain: str

    plugin = "InterPodAffinity"
    reason = "node(s) didn't match pod anti-affinity rules"


@dataclass(frozen=True)
class Repelled(ByPods):
    """These pods keep it out of `domain`. `term` is the rule of the first of them."""

    term: PodAffinityTerm
    domain: str

    plugin = "InterPodAffinity"
    reason = "node(s) didn't satisfy existing pods anti-affinity rules"
