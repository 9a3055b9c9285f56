"""Blockers in claims and volumes."""

from dataclasses import dataclass, field
from typing import Literal

from kubectl_explain_sched.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from kubectl_explain_sched.scheduler.blockers.base import Blocker, ByPods, Terms, Unmet, worded


@dataclass(frozen=True)
class ClaimUnusable(Blocker):
    """`not-created` is an ephemeral volume's claim. `volume` is named for `lost` and `volume-missing`.

    Only an ephemeral volume's `volume-missing` is found late, as a blocker of each node.
    """

    claim: str
    why: Literal["missing", "not-created", "deleting", "lost", "not-owner", "volume-missing"]
    volume: str = ""
    plugin: str = field(default="VolumeBinding", compare=False, repr=False, kw_only=True)
    reason: str = worded()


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
class DiskInUse(ByPods):
    """An inline disk that pods on one node cannot share. `volume` is its name in the pod's spec."""

    volume: str

    plugin = "VolumeRestrictions"
    reason = "node(s) had no available disk"


@dataclass(frozen=True)
class ClaimInUse(ByPods):
    """ReadWriteOncePod claims that other pods use, on whichever node."""

    claims: tuple[str, ...]
    reason: str = worded()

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
    reason: str = worded()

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
