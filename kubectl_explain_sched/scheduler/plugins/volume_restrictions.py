"""A ReadWriteOncePod claim has one user in the cluster, and some inline disks one writer on a node."""

from collections.abc import Iterator

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.volumes import Volume
from kubectl_explain_sched.scheduler.blockers import Blocker, ClaimInUse, DiskInUse
from kubectl_explain_sched.scheduler.claims import CHECK, claim_missing, named_claims
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.neighbours import placed_where
from kubectl_explain_sched.scheduler.plugins.base import Filter

IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
)
IN_USE_BEFORE = "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"


class VolumeRestrictions(Filter):
    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        pod = cycle.pod
        self.disks = [volume for volume in pod.spec.volumes if _is_disk(volume)]
        claims = {name: cycle.cluster.get(kinds.CLAIM, name, pod.namespace) for name in named_claims(pod)}
        self.rejections = [
            claim_missing(name, "VolumeRestrictions")
            for name, claim in claims.items()
            if not claim and cycle.knows_absent(kinds.CLAIM, name, CHECK)
        ]
        self.sole = {name for name, claim in claims.items() if claim and "ReadWriteOncePod" in claim.spec.access_modes}
        self.idle = not self.disks and not self.sole
        with_claims = placed_where(cycle, "claims", lambda pod: bool(named_claims(pod)), pod.namespace)
        self.users = {user.key: user for user, _ in with_claims if self._shared(user)} if self.sole else {}
        self._recount()

    def blockers(self, state: NodeState) -> Iterator[Blocker]:
        for disk in self.disks:
            if holders := tuple(pod for pod in state.pods if any(_clash(disk, other) for other in pod.spec.volumes)):
                yield DiskInUse(holders, disk.name)
        if self.conflicts > 0:
            reason = IN_USE if self.cycle.release.claim_in_use_reworded else IN_USE_BEFORE
            yield ClaimInUse(tuple(self.users.values()), self._in_use() or tuple(sorted(self.sole)), reason=reason)

    def move(self, pod: Pod, state: NodeState, delta: int) -> None:
        self._note_user(pod, delta)
        self._recount()

    def suppose(self, pod: Pod, state: NodeState, delta: int) -> None:
        """Upstream starts from the number of claims in use, then counts mounts of those names in any namespace."""
        if not self.skipped:
            self._note_user(pod, delta)
            self.conflicts += delta * len(self._shared(pod))

    def _shared(self, pod: Pod) -> list[str]:
        return [name for name in named_claims(pod) if name in self.sole]

    def _in_use(self) -> tuple[str, ...]:
        return tuple(sorted({name for user in self.users.values() for name in self._shared(user)}))

    def _note_user(self, pod: Pod, delta: int) -> None:
        if delta < 0:
            self.users.pop(pod.key, None)
        elif pod.namespace == self.cycle.pod.namespace and self._shared(pod):
            self.users[pod.key] = pod

    def _recount(self) -> None:
        self.conflicts = len(self._in_use())
        self.skipped = not self.disks and not self.conflicts


def _is_disk(volume: Volume) -> bool:
    return any((volume.gce_persistent_disk, volume.aws_elastic_block_store, volume.iscsi, volume.rbd))


def _clash(ours: Volume, theirs: Volume) -> bool:
    """Two readers may share a disk, except on EBS."""
    if (one := ours.aws_elastic_block_store) and (other := theirs.aws_elastic_block_store):
        return one.volume_id == other.volume_id
    if (one := ours.gce_persistent_disk) and (other := theirs.gce_persistent_disk):
        same = one.pd_name == other.pd_name
    elif (one := ours.iscsi) and (other := theirs.iscsi):
        same = one.iqn == other.iqn
    elif (one := ours.rbd) and (other := theirs.rbd):
        same = (one.pool, one.image) == (other.pool, other.image) and not set(one.monitors).isdisjoint(other.monitors)
    else:
        return False
    return same and not (one.read_only and other.read_only)
