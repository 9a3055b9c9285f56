"""A pod's PersistentVolumeClaims, and what stands behind them."""

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.storage import PersistentVolume, PersistentVolumeClaim
from kubectl_explain_sched.scheduler.blockers import ClaimUnusable

CHECK = "the pod's volumes"


def class_name(obj: PersistentVolumeClaim | PersistentVolume) -> str:
    """The old annotation wins over the field."""
    return obj.annotations.get("volume.beta.kubernetes.io/storage-class", obj.spec.storage_class_name or "")


def is_bound(claim: PersistentVolumeClaim) -> bool:
    """The phase plays no part."""
    return bool(claim.spec.volume_name) and "pv.kubernetes.io/bind-completed" in claim.annotations


def claims_of(pod: Pod, cluster: Cluster) -> list[PersistentVolumeClaim]:
    """Those that were found, those of ephemeral volumes included."""
    return [claim for name in pod.claim_names if (claim := cluster.get(kinds.CLAIM, name, pod.namespace))]


def named_claims(pod: Pod) -> list[str]:
    """The claims that its spec names, which leaves out those of ephemeral volumes."""
    return [volume.persistent_volume_claim.claim_name for volume in pod.spec.volumes if volume.persistent_volume_claim]


def claim_missing(name: str, plugin: str) -> ClaimUnusable:
    return ClaimUnusable(name, "missing", plugin=plugin, reason=f'persistentvolumeclaim "{name}" not found')
