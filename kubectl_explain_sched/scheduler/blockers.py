"""Why a node, or every node, refuses a pod: numbers and culprits, without prose."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from kubectl_explain_sched.model.devices import ResourceClaim
from kubectl_explain_sched.model.placement import PodAffinityTerm, SpreadConstraint, Taint
from kubectl_explain_sched.model.pod import Pod, Port
from kubectl_explain_sched.model.selectors import NodeSelector, Requirement
from kubectl_explain_sched.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass


class Blocker(ABC):
    @property
    @abstractmethod
    def plugin(self) -> str:
        """The upstream plugin that refuses."""

    @property
    @abstractmethod
    def reason(self) -> str:
        """Upstream's text, in the release that is replayed."""

    @property
    def resolvable(self) -> bool:
        """Whether preemption would try a node that fails this way."""
        return False

    @property
    def culprits(self) -> tuple[str, ...]:
        """`namespace/name` of the other pods that cause it."""
        return ()


def _worded() -> str:
    """A reason that the plugin fills in, because it depends on the release or on names."""
    return field(default="", compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Unmet:
    """A requirement that a node fails, and the node's value for that key: None if it has no such label."""

    requirement: Requirement
    actual: str | None


Terms = tuple[tuple[Unmet, ...], ...]
"""For each alternative term in order, what the node fails. An empty term matches no node and lists nothing."""


@dataclass(frozen=True)
class ByPods(Blocker):
    """A blocker that goes away with these pods."""

    pods: tuple[Pod, ...]

    resolvable = True

    @property
    def culprits(self) -> tuple[str, ...]:
        return tuple(pod.ref for pod in self.pods)


@dataclass(frozen=True)
class Cordoned(Blocker):
    plugin = "NodeUnschedulable"
    reason = "node(s) were unschedulable"


@dataclass(frozen=True)
class UntoleratedTaint(Blocker):
    taint: Taint
    reason: str = _worded()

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
class DiskInUse(ByPods):
    """An inline disk that pods on one node cannot share. `volume` is its name in the pod's spec."""

    volume: str

    plugin = "VolumeRestrictions"
    reason = "node(s) had no available disk"


@dataclass(frozen=True)
class ClaimInUse(ByPods):
    """ReadWriteOncePod claims that other pods use, on whichever node."""

    claims: tuple[str, ...]
    reason: str = _worded()

    plugin = "VolumeRestrictions"


@dataclass(frozen=True)
class VolumeLimit(Blocker):
    driver: str
    wanted: int
    attached: int
    limit: int

    plugin = "NodeVolumeLimits"
    reason = "node(s) exceed max volume count"
    resolvable = True


@dataclass(frozen=True)
class DriverMissing(Blocker):
    driver: str

    plugin = "NodeVolumeLimits"
    resolvable = True

    @property
    def reason(self) -> str:
        return f"{self.driver} CSI driver is not installed on the node"


@dataclass(frozen=True)
class VolumeElsewhere(Blocker):
    """The claim's volume cannot be reached from this node. `terms` are those of the volume's node affinity."""

    claim: PersistentVolumeClaim
    volume: PersistentVolume
    terms: Terms
    reason: str = _worded()

    plugin = "VolumeBinding"


@dataclass(frozen=True)
class NoVolume(Blocker):
    """An unbound claim that can get no volume on this node.

    - `selected-node`: provisioning has begun for `selected_node`.
    - `no-provisioner`: no existing volume matches here, and the class cannot make one.
    - `topology`: none matches here, and the node fails `terms`, the class's `allowedTopologies`.
    """

    claim: PersistentVolumeClaim
    storage_class: StorageClass
    why: Literal["selected-node", "no-provisioner", "topology"]
    selected_node: str = ""
    terms: Terms = ()

    plugin = "VolumeBinding"
    reason = "node(s) didn't find available persistent volumes to bind"


@dataclass(frozen=True)
class StorageShortfall(Blocker):
    """`largest` is the largest volume that the driver offers on this node: None if it reports nothing there."""

    claim: PersistentVolumeClaim
    storage_class: StorageClass
    requested: int
    largest: int | None

    plugin = "VolumeBinding"
    reason = "node(s) did not have enough free storage"


@dataclass(frozen=True)
class VolumeZoneConflict(Blocker):
    """The volume's zone or region label, as a requirement that the node fails."""

    claim: PersistentVolumeClaim
    volume: PersistentVolume
    unmet: Unmet

    plugin = "VolumeZone"
    reason = "node(s) had no available volume zone"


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


@dataclass(frozen=True)
class DevicesElsewhere(Blocker):
    """The claim is allocated already, to devices that this node cannot reach."""

    claim: ResourceClaim
    terms: Terms

    plugin = "DynamicResources"
    reason = "resourceclaim not available on the node"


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
class FeaturesMissing(Blocker):
    features: tuple[str, ...]

    plugin = "NodeDeclaredFeatures"
    reason = "node(s) didn't match Pod's required features"


# The rest refuse the pod as a whole, before any node is tried.


@dataclass(frozen=True)
class AffinityConflict(Blocker):
    """Every term asks for a node with two different names."""

    required: NodeSelector

    plugin = "NodeAffinity"
    reason = "pod affinity terms conflict"


@dataclass(frozen=True)
class ClaimUnusable(Blocker):
    """`not-created` is an ephemeral volume's claim. `volume` is named for `lost` and `volume-missing`.

    Only an ephemeral volume's `volume-missing` is found late, as a blocker of each node.
    """

    claim: str
    why: Literal["missing", "not-created", "deleting", "lost", "not-owner", "volume-missing"]
    volume: str = ""
    plugin: str = field(default="VolumeBinding", compare=False, repr=False, kw_only=True)
    reason: str = _worded()


@dataclass(frozen=True)
class ClaimUnbound(Blocker):
    """A claim that must be bound before the pod can be scheduled.

    - `immediate`: its class binds at once, and has not.
    - `no-class`: it names no class, so only an existing volume can serve it.
    - `class-missing`: the class that it names does not exist.
    - `pre-bound`: it names a volume, and the binding is not complete.
    """

    claim: PersistentVolumeClaim
    why: Literal["immediate", "no-class", "class-missing", "pre-bound"]
    class_name: str = ""

    plugin = "VolumeBinding"
    reason = "pod has unbound immediate PersistentVolumeClaims"


@dataclass(frozen=True)
class DeviceClaimUnusable(Blocker):
    """`not-created` is a claim from a template, under its name in the pod's spec."""

    claim: str
    why: Literal["missing", "not-created", "deleting", "not-owner", "class-missing"]
    device_class: str = ""
    reason: str = _worded()

    plugin = "DynamicResources"

    @property
    def queued(self) -> bool:
        """Without its claims the pod stays out of the queue, and the scheduler records nothing on it."""
        return self.why == "class-missing"
