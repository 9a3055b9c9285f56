"""Claims, persistent volumes, and the objects that say where a volume can be attached."""

from msgspec.structs import replace

from kubectl_explain_sched.model.meta import Fields, KubeObject
from kubectl_explain_sched.model.quantity import Quantities, Quantity
from kubectl_explain_sched.model.selectors import LabelSelector, NodeSelector
from kubectl_explain_sched.model.volumes import ClaimSpec, Disk, EphemeralSource


class Phase(Fields, frozen=True):
    phase: str = ""


class PersistentVolumeClaim(KubeObject, frozen=True):
    spec: ClaimSpec = ClaimSpec()
    status: Phase = Phase()

    @classmethod
    def from_template(
        cls, source: EphemeralSource, name: str, namespace: str, default_class: str | None
    ) -> "PersistentVolumeClaim":
        """The claim that an ephemeral volume will get."""
        template = source.volume_claim_template
        spec = template.spec
        if spec.storage_class_name is None:
            spec = replace(spec, storage_class_name=default_class)
        return cls(replace(template.metadata, name=name, namespace=namespace), spec)


class ClaimReference(Fields, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeNodeAffinity(Fields, frozen=True):
    required: NodeSelector | None = None


class CSISource(Fields, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class LocalSource(Fields, frozen=True):
    path: str = ""


class PersistentVolumeSpec(Fields, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: Quantities = {}
    claim_ref: ClaimReference | None = None
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()
    storage_class_name: str = ""
    volume_attributes_class_name: str | None = None
    volume_mode: str = "Filesystem"
    csi: CSISource | None = None
    local: LocalSource | None = None
    gce_persistent_disk: Disk | None = None
    aws_elastic_block_store: Disk | None = None
    azure_disk: Disk | None = None


class PersistentVolume(KubeObject, frozen=True):
    spec: PersistentVolumeSpec = PersistentVolumeSpec()
    status: Phase = Phase()


class TopologyValues(Fields, frozen=True):
    key: str = ""
    values: tuple[str, ...] = ()


class TopologyTerm(Fields, frozen=True):
    match_label_expressions: tuple[TopologyValues, ...] = ()


class StorageClass(KubeObject, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def is_default(self) -> bool:
        return self.annotations.get("storageclass.kubernetes.io/is-default-class") == "true"


class VolumeCount(Fields, frozen=True):
    count: int | None = None


class NodeDriver(Fields, frozen=True):
    name: str = ""
    allocatable: VolumeCount = VolumeCount()


class CSINodeSpec(Fields, frozen=True):
    drivers: tuple[NodeDriver, ...] | None = None


class CSINode(KubeObject, frozen=True):
    spec: CSINodeSpec = CSINodeSpec()


class CSIDriverSpec(Fields, frozen=True):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(KubeObject, frozen=True):
    spec: CSIDriverSpec = CSIDriverSpec()


class CSIStorageCapacity(KubeObject, frozen=True):
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None


class AttachedVolume(Fields, frozen=True):
    persistent_volume_name: str | None = None


class VolumeAttachmentSpec(Fields, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachedVolume = AttachedVolume()


class VolumeAttachment(KubeObject, frozen=True):
    spec: VolumeAttachmentSpec = VolumeAttachmentSpec()
