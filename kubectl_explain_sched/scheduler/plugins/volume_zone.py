"""A volume that is labelled with zones or regions can be used only there."""

from collections.abc import Iterator

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.placement import ZONE
from kubectl_explain_sched.model.selectors import Requirement
from kubectl_explain_sched.model.storage import PersistentVolume, PersistentVolumeClaim
from kubectl_explain_sched.scheduler.blockers import Blocker, ClaimUnusable, Unmet, VolumeZoneConflict
from kubectl_explain_sched.scheduler.claims import CHECK, claim_missing, named_claims
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.base import Filter

_REGION = "topology.kubernetes.io/region"
_CURRENT_KEY = {
    "failure-domain.beta.kubernetes.io/zone": ZONE,
    "failure-domain.beta.kubernetes.io/region": _REGION,
    ZONE: ZONE,
    _REGION: _REGION,
}


class VolumeZone(Filter):
    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self.rules: list[tuple[PersistentVolumeClaim, PersistentVolume, Requirement]] = []
        self.rejections = [each for name in dict.fromkeys(named_claims(cycle.pod)) for each in self._prepare(name)]
        self.idle = not self.rules

    def _prepare(self, name: str) -> Iterator[Blocker]:
        cycle = self.cycle
        claim = cycle.cluster.get(kinds.CLAIM, name, cycle.pod.namespace)
        if claim is None:
            if cycle.knows_absent(kinds.CLAIM, name, CHECK):
                yield claim_missing(name, "VolumeZone")
        elif volume := cycle.cluster.get(kinds.VOLUME, claim.spec.volume_name):
            for key in _CURRENT_KEY:
                if all(places := tuple(place.strip() for place in volume.labels.get(key, "").split("__"))):
                    self.rules.append((claim, volume, Requirement(key, "In", places)))
        elif (lost := claim.spec.volume_name) and cycle.knows_absent(kinds.VOLUME, lost, CHECK):
            reason = f'persistentvolume "{lost}" not found'
            yield ClaimUnusable(name, "volume-missing", lost, plugin="VolumeZone", reason=reason)

    def blockers(self, state: NodeState) -> Iterator[Blocker]:
        labels = state.labels
        # A node with none of these labels is taken to be in a cluster of one zone.
        if labels.keys().isdisjoint(_CURRENT_KEY):
            return
        for claim, volume, rule in self.rules:
            actual = labels.get(rule.key, labels.get(_CURRENT_KEY[rule.key]))
            if actual not in rule.values:
                yield VolumeZoneConflict(claim, volume, Unmet(rule, actual))
