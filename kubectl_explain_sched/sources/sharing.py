"""Replicas hold one copy of what they have in common, which halves the memory of a large cluster."""

from collections.abc import Iterable

from msgspec.structs import force_setattr

from kubectl_explain_sched.model.meta import KubeObject
from kubectl_explain_sched.model.pod import Pod

_METADATA = ("generate_name", "namespace", "labels", "annotations", "owner_references")
_SPEC = (
    "containers",
    "init_containers",
    "overhead",
    "node_selector",
    "affinity",
    "tolerations",
    "topology_spread_constraints",
    "volumes",
    "scheduler_name",
    "service_account_name",
    "restart_policy",
)


class Sharing:
    """A part is only ever replaced by an equal one, and nothing changes a part, so this cannot be seen."""

    def __init__(self) -> None:
        self._first: dict[str, Pod] = {}

    def among(self, objects: Iterable[KubeObject]) -> None:
        for pod in objects:
            if not isinstance(pod, Pod):
                return
            meta, spec = pod.metadata, pod.spec
            owners = meta.owner_references
            first = self._first.setdefault(owners[0].uid, pod) if owners else pod
            if first is not pod:
                for mine, theirs, names in ((meta, first.metadata, _METADATA), (spec, first.spec, _SPEC)):
                    for name in names:
                        if getattr(mine, name) == (part := getattr(theirs, name)):
                            force_setattr(mine, name, part)
            for status, container in zip(pod.status.container_statuses, spec.containers, strict=False):
                if status.resources == container.resources:
                    force_setattr(status, "resources", container.resources)
                if status.allocated_resources == container.resources.requests:
                    force_setattr(status, "allocated_resources", container.resources.requests)
