"""Which existing PersistentVolume an unbound claim would take on a node."""

from collections.abc import Container

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.placement import HOSTNAME
from kubectl_explain_sched.model.quantity import amount
from kubectl_explain_sched.model.selectors import NodeSelectorTerm
from kubectl_explain_sched.model.storage import PersistentVolume, PersistentVolumeClaim
from kubectl_explain_sched.scheduler.claims import class_name


def requested_size(claim: PersistentVolumeClaim) -> int:
    return amount("storage", claim.spec.resources.requests.get("storage", "0"))


def size(volume: PersistentVolume) -> int:
    return amount("storage", volume.spec.capacity.get("storage", "0"))


def affinity_terms(volume: PersistentVolume) -> tuple[NodeSelectorTerm, ...]:
    """Only a node's labels are looked at, so `matchFields` are left out."""
    required = volume.spec.node_affinity.required
    return tuple(NodeSelectorTerm(term.match_expressions) for term in required.node_selector_terms) if required else ()


def reaches(volume: PersistentVolume, state: NodeState) -> bool:
    required = volume.spec.node_affinity.required
    return required is None or any(
        (term.match_expressions or term.match_fields)
        and all(each.matches(state.labels) for each in term.match_expressions)
        for term in required.node_selector_terms
    )


def hostnames(term: NodeSelectorTerm) -> set[str] | None:
    """The only hosts that a term allows, if it lists them."""
    lists = [set(each.values) for each in term.match_expressions if (each.key, each.operator) == (HOSTNAME, "In")]
    return set.intersection(*lists) if lists else None


class Matches:
    """The volumes that could serve one claim, smallest first and indexed by host: there can be one for every node."""

    def __init__(self, claim: PersistentVolumeClaim, cluster: Cluster) -> None:
        suitable = sorted((each for each in cluster.all(kinds.VOLUME) if _suits(each, claim)), key=size)
        self.reserved = [each for each in suitable if each.spec.claim_ref]
        self._by_host: dict[str | None, list[PersistentVolume]] = {}
        for volume in (each for each in suitable if _is_offered(each, claim)):
            lists = [hostnames(term) for term in affinity_terms(volume)]
            hosts = [host for each in lists for host in each or ()] if lists and None not in lists else [None]
            for host in hosts:
                self._by_host.setdefault(host, []).append(volume)

    def on(self, state: NodeState, taken: Container[str]) -> PersistentVolume | None:
        """A volume that is reserved for the claim is the only one that it can take."""
        for volume in self.reserved:
            if volume.name not in taken:
                return volume if reaches(volume, state) else None
        firsts = (
            next(
                (each for each in self._by_host.get(host, ()) if each.name not in taken and reaches(each, state)), None
            )
            for host in (state.labels.get(HOSTNAME), None)
        )
        return min(filter(None, firsts), key=size, default=None)


def _suits(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    ref = volume.spec.claim_ref
    return (
        (ref is None or ((ref.namespace, ref.name) == claim.key and ref.uid in ("", claim.metadata.uid)))
        and class_name(volume) == class_name(claim)
        and size(volume) >= requested_size(claim)
        and volume.spec.volume_mode == claim.spec.volume_mode
        and (volume.spec.volume_attributes_class_name or "") == (claim.spec.volume_attributes_class_name or "")
        and not volume.terminating
    )


def _is_offered(volume: PersistentVolume, claim: PersistentVolumeClaim) -> bool:
    return (
        volume.spec.claim_ref is None
        and volume.status.phase == "Available"
        and (claim.spec.selector is None or claim.spec.selector.matches(volume.labels))
        and set(claim.spec.access_modes) <= set(volume.spec.access_modes)
    )
