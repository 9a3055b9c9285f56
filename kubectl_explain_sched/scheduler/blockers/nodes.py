"""Blockers in a node's own taints, labels, ports and room."""

from dataclasses import dataclass, field

from kubectl_explain_sched.model.placement import Taint
from kubectl_explain_sched.model.pod import Pod, Port
from kubectl_explain_sched.model.selectors import NodeSelector
from kubectl_explain_sched.scheduler.blockers.base import Blocker, ByPods, Terms, Unmet, worded


@dataclass(frozen=True)
class Cordoned(Blocker):
    plugin = "NodeUnschedulable"
    reason = "node(s) were unschedulable"


@dataclass(frozen=True)
class UntoleratedTaint(Blocker):
    taint: Taint
    reason: str = worded()

    plugin = "TaintToleration"


@dataclass(frozen=True)
class SelectorUnmet(Blocker):
    """The entries of `spec.nodeSelector` that the node fails."""

    unmet: tuple[Unmet, ...]

    plugin = "NodeAffinity"
    reason = "node(s) didn't match Pod's node affinity/selector"


@dataclass(frozen=True)
class NodeAffinityUnmet(Blocker):
    """The node meets none of the pod's required terms."""

    terms: Terms

    plugin = "NodeAffinity"
    reason = SelectorUnmet.reason


@dataclass(frozen=True)
class EnforcedAffinityUnmet(Blocker):
    """The node meets none of the terms that the scheduler's profile adds to every pod."""

    terms: Terms

    plugin = "NodeAffinity"
    reason = "node(s) didn't match scheduler-enforced node affinity"


@dataclass(frozen=True)
class AffinityConflict(Blocker):
    """Every term asks for a node with two different names."""

    required: NodeSelector

    plugin = "NodeAffinity"
    reason = "pod affinity terms conflict"


@dataclass(frozen=True)
class NotNamed(Blocker):
    """Nothing else blocks the node, but `plugin` has the scheduler try only nodes with these names.

    If one of them is `missing`, releases before 1.29.7 give up and try none at all.
    """

    names: tuple[str, ...]
    missing: str = ""
    plugin: str = field(default="NodeAffinity", kw_only=True)

    @property
    def reason(self) -> str:
        return f"node(s) didn't satisfy plugin(s) [{self.plugin}]"


@dataclass(frozen=True)
class PortTaken(ByPods):
    port: Port

    plugin = "NodePorts"
    reason = "node(s) didn't have free ports for the requested pod ports"


@dataclass(frozen=True)
class Shortfall(Blocker):
    """Pod slots are the resource `pods`. `free` is negative on an overcommitted node."""

    resource: str
    requested: int
    free: int
    allocatable: int = field(default=0, compare=False)
    nominated: tuple[Pod, ...] = field(default=(), compare=False)
    """Pending pods that were promised this node. Their requests are already taken out of `free`."""
    resolvable: bool = field(default=True, compare=False, kw_only=True)

    plugin = "NodeResourcesFit"

    @property
    def reason(self) -> str:
        return "Too many pods" if self.resource == "pods" else f"Insufficient {self.resource}"

    @property
    def short(self) -> int:
        return self.requested - self.free


@dataclass(frozen=True)
class FeaturesMissing(Blocker):
    features: tuple[str, ...]

    plugin = "NodeDeclaredFeatures"
    reason = "node(s) didn't match Pod's required features"
