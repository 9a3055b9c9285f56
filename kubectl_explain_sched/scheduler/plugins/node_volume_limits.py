"""A node can attach only so many volumes of each CSI driver."""

from collections import Counter
from collections.abc import Iterator

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.storage import PersistentVolumeClaim, PersistentVolumeSpec
from kubectl_explain_sched.model.volumes import Volume
from kubectl_explain_sched.scheduler.blockers import Blocker, DriverMissing, VolumeLimit
from kubectl_explain_sched.scheduler.claims import claims_of, class_name
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.base import Filter

Attachable = tuple[str, str]
"""A driver, and what tells its volumes apart."""

_EBS, _GCE, _AZURE = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com"
_MIGRATED = {"kubernetes.io/aws-ebs": _EBS, "kubernetes.io/gce-pd": _GCE, "kubernetes.io/azure-disk": _AZURE}
_CHECK = "volume attachment limits"


class NodeVolumeLimits(Filter):
    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        cluster = cycle.cluster
        self.wanted = attachables(cycle.pod, cluster)
        self.drivers = sorted({driver for driver, _ in self.wanted})
        self.idle = not self.wanted
        self.required: list[str] = []
        if self.idle:
            return
        nodes_known = cycle.knows(kinds.CSI_NODE, None, _CHECK)
        if is_limited(self.wanted, cluster):
            counted = (kinds.CLAIM, kinds.VOLUME, *([kinds.ATTACHMENT] if cycle.release.attachments_count else []))
            for kind in counted:
                cycle.knows(kind, None, _CHECK)
        if cycle.release.missing_driver_blocks and nodes_known:
            self.required = [name for name in self.drivers if self._must_be_installed(name)]

    def blockers(self, state: NodeState) -> Iterator[Blocker]:
        cluster = self.cycle.cluster
        limits = _limits(state.name, cluster)
        yield from (DriverMissing(driver) for driver in self.required if driver not in limits)
        if all(limits.get(driver) is None for driver in self.drivers):
            return
        users = state.memo(
            "storage users", lambda: [pod for pod in state.pods if any(map(_attaches, pod.spec.volumes))]
        )
        in_use = {each for pod in users for each in attachables(pod, cluster)}
        wanted = Counter(driver for driver, _ in self.wanted - in_use)
        if self.cycle.release.attachments_count:
            in_use |= _attachments(cluster).get(state.name, set())
        attached = Counter(driver for driver, _ in in_use)
        for driver in self.drivers:
            limit = limits.get(driver)
            if wanted[driver] and limit is not None and attached[driver] + wanted[driver] > limit:
                yield VolumeLimit(driver, wanted[driver], attached[driver], limit)

    def _must_be_installed(self, name: str) -> bool:
        driver = self.cycle.cluster.get(kinds.CSI_DRIVER, name)
        if driver is None:
            self.cycle.knows_absent(kinds.CSI_DRIVER, name, "whether nodes need the volume's driver")
        return driver is not None and driver.spec.prevent_pod_scheduling_if_missing


def attachables(pod: Pod, cluster: Cluster) -> set[Attachable]:
    found = [*map(_in_tree, pod.spec.volumes), *(_behind(claim, cluster) for claim in claims_of(pod, cluster))]
    return set(filter(None, found))


def is_limited(wanted: set[Attachable], cluster: Cluster) -> bool:
    """Whether any node has a limit for a driver of these volumes."""
    limited = cluster.actual.memo(
        "limited drivers",
        lambda: {
            driver.name
            for node in cluster.actual.all(kinds.CSI_NODE)
            for driver in node.spec.drivers or ()
            if driver.allocatable.count is not None
        },
    )
    return any(driver in limited for driver, _ in wanted)


def _attaches(volume: Volume) -> bool:
    return bool(volume.persistent_volume_claim or volume.ephemeral or _in_tree(volume))


def _limits(node: str, cluster: Cluster) -> dict[str, int | None]:
    found = cluster.get(kinds.CSI_NODE, node)
    return {driver.name: driver.allocatable.count for driver in found.spec.drivers or ()} if found else {}


def _behind(claim: PersistentVolumeClaim, cluster: Cluster) -> Attachable | None:
    """A claim that has no volume yet counts under the provisioner of its class."""
    if volume := cluster.get(kinds.VOLUME, claim.spec.volume_name):
        return (csi.driver, csi.volume_handle) if (csi := volume.spec.csi) else _in_tree(volume.spec)
    found = cluster.get(kinds.STORAGE_CLASS, class_name(claim))
    return (_MIGRATED.get(found.provisioner, found.provisioner), f"claim {claim.ref}") if found else None


def _in_tree(source: Volume | PersistentVolumeSpec) -> Attachable | None:
    """In-tree cloud disks are attached by the CSI drivers that replaced them."""
    if disk := source.aws_elastic_block_store:
        return _EBS, disk.volume_id.rpartition("/")[2]
    if disk := source.gce_persistent_disk:
        return _GCE, disk.pd_name
    return (_AZURE, disk.disk_name) if (disk := source.azure_disk) else None


def _attachments(cluster: Cluster) -> dict[str, set[Attachable]]:
    """By node. A volume stays attached for a while after its pod has gone."""
    actual = cluster.actual

    def index() -> dict[str, set[Attachable]]:
        by_node: dict[str, set[Attachable]] = {}
        for attachment in actual.all(kinds.ATTACHMENT):
            spec = attachment.spec
            volume = actual.get(kinds.VOLUME, spec.source.persistent_volume_name or "")
            if volume and volume.spec.csi:
                by_node.setdefault(spec.node_name, set()).add((spec.attacher, volume.spec.csi.volume_handle))
        return by_node

    return actual.memo("attachments", index)
