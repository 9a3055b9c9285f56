"""All of a profile's filters, prepared once for one pod."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.requests import pod_requests
from kubectl_explain_sched.scheduler.blockers import Blocker, PodAffinityUnmet, Shortfall
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.base import Filter
from kubectl_explain_sched.scheduler.plugins.dynamic_resources import DynamicResources
from kubectl_explain_sched.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from kubectl_explain_sched.scheduler.plugins.node_affinity import NodeAffinity
from kubectl_explain_sched.scheduler.plugins.node_declared_features import NodeDeclaredFeatures
from kubectl_explain_sched.scheduler.plugins.node_ports import NodePorts
from kubectl_explain_sched.scheduler.plugins.node_resources_fit import NodeResourcesFit
from kubectl_explain_sched.scheduler.plugins.node_unschedulable import NodeUnschedulable
from kubectl_explain_sched.scheduler.plugins.node_volume_limits import NodeVolumeLimits
from kubectl_explain_sched.scheduler.plugins.pod_topology_spread import PodTopologySpread
from kubectl_explain_sched.scheduler.plugins.taint_toleration import TaintToleration
from kubectl_explain_sched.scheduler.plugins.volume_binding import VolumeBinding
from kubectl_explain_sched.scheduler.plugins.volume_restrictions import VolumeRestrictions
from kubectl_explain_sched.scheduler.plugins.volume_zone import VolumeZone
from kubectl_explain_sched.scheduler.unmodelled import note_unmodelled

# NodeName is not here: a pod that names its node never reaches the scheduler, so that filter refuses nothing.
_FILTERS: dict[str, type[Filter]] = {
    plugin.__name__: plugin
    for plugin in (
        NodeUnschedulable,
        TaintToleration,
        NodeAffinity,
        NodePorts,
        NodeResourcesFit,
        VolumeRestrictions,
        NodeVolumeLimits,
        VolumeBinding,
        VolumeZone,
        PodTopologySpread,
        InterPodAffinity,
        DynamicResources,
        NodeDeclaredFeatures,
    )
}
_LATE = ("VolumeZone", "DynamicResources")
"""The PreFilters that can refuse a pod after the last one that narrows."""


class Filters:
    """The caller keeps the NodeStates; `add` and `remove` keep the counts that reach across nodes in step with them."""

    def __init__(self, pod: Pod, cluster: Cluster) -> None:
        self.cycle = cycle = Cycle(pod, cluster)
        cycle.knows(kinds.NODE, None, "which nodes there are")
        cycle.knows(kinds.POD, None, "what else holds room on the nodes")
        note_unmodelled(cycle)
        profile = cycle.profile
        prepared = {
            name: _FILTERS[name](cycle) for name in {**profile.pre_filter, **profile.filter} if name in _FILTERS
        }
        early = {name: prepared[name] for name in profile.pre_filter if name in prepared}
        self.plugins = {name: prepared[name] for name in profile.filter if name in prepared and not prepared[name].idle}

        self.rejections: list[Blocker] = []
        """Why no node is tried at all."""
        for rejection in (each for plugin in early.values() for each in plugin.rejections):
            if rejection not in self.rejections:
                self.rejections.append(rejection)

        self.narrowing = {name: plugin.only for name, plugin in early.items() if plugin.only is not None}
        """The plugins that name the only nodes to try."""
        self.only = set.intersection(*self.narrowing.values()) if self.narrowing else None
        self.emptied = self.only == set() and all(each.plugin in _LATE for each in self.rejections)
        """Whether narrowing left no node before any plugin refused the pod."""
        self.missing = ""
        """A named node that does not exist, in a release that then fails the whole attempt."""
        if self.only and cluster.nodes and not (self.rejections or cycle.release.unknown_named_node_is_skipped):
            absent = (name for name in sorted(self.only) if name not in cluster.nodes)
            self.missing = next((name for name in absent if cycle.knows_absent(kinds.NODE, name, "its node")), "")

        self._nominated: dict[str, dict[tuple[str, str], Pod]] = {}
        for other in cluster.pods_where("nominated", lambda pod: bool(pod.status.nominated_node_name) and pod.waiting):
            if other.priority >= pod.priority and other.key != pod.key:
                self._nominated.setdefault(other.status.nominated_node_name, {})[other.key] = other

    def blockers(self, state: NodeState) -> list[Blocker]:
        """All that the node holds against the pod, in upstream's order. `rejections` are not repeated here."""
        nominated = self._nominated.get(state.name)
        if not nominated:
            return list(self._check(state))
        # Nominated pods take room as if they had arrived, but cannot be relied on to attract the pod.
        found = self._check_with(nominated.values(), state)
        if not any(isinstance(each, PodAffinityUnmet) for each in found):
            found += [each for each in self._check(state) if not found or isinstance(each, PodAffinityUnmet)]
        return found

    def passes(self, state: NodeState) -> bool:
        """Whether the node has no blockers."""
        if state.name in self._nominated:
            return not self.blockers(state)
        return next(self._check(state), None) is None

    def tries(self, name: str) -> bool:
        """Whether the scheduler looks at this node. It always looks at the node that the pod was promised."""
        if self.rejections:
            return False
        if self.only is None or (self.only and name == self.cycle.pod.status.nominated_node_name):
            return True
        return name in self.only and not self.missing

    def fits(self, state: NodeState) -> bool:
        return self.tries(state.name) and self.passes(state)

    def reported(self, blockers: Sequence[Blocker]) -> Sequence[Blocker]:
        """Those of a node's blockers that upstream reports: it stops at the first plugin that refuses."""
        if len(blockers) < 2:
            return blockers
        first = blockers[0].plugin
        return self.plugins[first].reported([each for each in blockers if each.plugin == first])

    def add(self, pod: Pod, state: NodeState) -> None:
        """The pod was placed on this node, and so is no longer merely nominated for one."""
        for nominated in self._nominated.values():
            nominated.pop(pod.key, None)
        for plugin in self.plugins.values():
            plugin.move(pod, state, 1)

    def remove(self, pod: Pod, state: NodeState) -> None:
        for plugin in self.plugins.values():
            plugin.move(pod, state, -1)

    def suppose(self, pods: Iterable[Pod], state: NodeState, delta: int) -> None:
        """Count pods in (1) or out (-1) as upstream does within one cycle. The caller has to undo it."""
        for pod in pods:
            for plugin in self.plugins.values():
                plugin.suppose(pod, state, delta)

    def _check(self, state: NodeState) -> Iterator[Blocker]:
        for plugin in self.plugins.values():
            yield from plugin.blockers(state)

    def _check_with(self, pods: Iterable[Pod], state: NodeState) -> list[Blocker]:
        nominated = tuple(pods)
        crowded = state
        for pod in nominated:
            crowded = crowded.with_pod(pod)
        self.suppose(nominated, state, 1)
        found = list(self._check(crowded))
        self.suppose(nominated, state, -1)
        return [self._blamed(each, nominated) if isinstance(each, Shortfall) else each for each in found]

    def _blamed(self, shortfall: Shortfall, nominated: Sequence[Pod]) -> Shortfall:
        resource, release = shortfall.resource, self.cycle.release
        holders = tuple(pod for pod in nominated if resource == "pods" or pod_requests(pod, release).get(resource))
        return replace(shortfall, nominated=holders)
