"""The spread constraints of a pod that has none: it is spread among the pods of its Services and its controller."""

from collections.abc import Iterator

from msgspec.structs import replace

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.kinds import Kind
from kubectl_explain_sched.model.meta import KubeObject
from kubectl_explain_sched.model.needs import Need, every
from kubectl_explain_sched.model.placement import HOSTNAME, ZONE, SpreadConstraint
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.selectors import LabelSelector
from kubectl_explain_sched.model.workloads import ReplicationController, Workload
from kubectl_explain_sched.scheduler.cycle import Cycle

_SYSTEM = (SpreadConstraint(3, HOSTNAME, "ScheduleAnyway"), SpreadConstraint(5, ZONE, "ScheduleAnyway"))
_CONTROLLERS: dict[tuple[str, str], Kind[KubeObject]] = {
    ("apps/v1", "ReplicaSet"): kinds.REPLICA_SET,
    ("apps/v1", "StatefulSet"): kinds.STATEFUL_SET,
    ("v1", "ReplicationController"): kinds.REPLICATION_CONTROLLER,
}
_CHECK = "default spreading"


def uses_system_defaults(cycle: Cycle) -> bool:
    listed = cycle.profile.args("PodTopologySpread").defaulting_type == "List"
    return not listed and not cycle.pod.spec.topology_spread_constraints


def default_constraints(cycle: Cycle, when: str) -> list[SpreadConstraint]:
    constraints = _configured(cycle, when)
    if not constraints or (selector := _peers(cycle)).empty:
        return []
    return [replace(each, label_selector=selector) for each in constraints]


def needs(cycle: Cycle, when: str) -> Iterator[Need]:
    pod = cycle.pod
    if not pod.spec.topology_spread_constraints and _configured(cycle, when):
        yield every(kinds.SERVICE, pod.namespace)
        if kind := _controller_kind(pod):
            yield every(kind, pod.namespace)


def _configured(cycle: Cycle, when: str) -> list[SpreadConstraint]:
    defaults = _SYSTEM if uses_system_defaults(cycle) else cycle.profile.args("PodTopologySpread").default_constraints
    return [each for each in defaults if each.when_unsatisfiable == when]


def _controller_kind(pod: Pod) -> Kind[KubeObject] | None:
    owner = pod.controller
    return _CONTROLLERS.get((owner.api_version, owner.kind)) if owner else None


def _peers(cycle: Cycle) -> LabelSelector:
    pod, cluster = cycle.pod, cycle.cluster
    cycle.knows(kinds.SERVICE, pod.namespace, _CHECK)
    labels: dict[str, str] = {}
    for service in cluster.all(kinds.SERVICE, pod.namespace):
        if service.spec.selector and service.spec.selector.items() <= pod.labels.items():
            labels |= service.spec.selector
    if (owner := pod.controller) and (kind := _controller_kind(pod)):
        controller = cluster.get(kind, owner.name, pod.namespace)
        if isinstance(controller, ReplicationController):
            labels |= controller.spec.selector or {}
        elif isinstance(controller, Workload) and controller.spec.selector:
            return controller.spec.selector.narrowed(labels)
        elif controller is None:
            cycle.knows_absent(kind, owner.name, _CHECK)
    return LabelSelector(labels)
