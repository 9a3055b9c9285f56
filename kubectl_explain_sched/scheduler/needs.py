"""What has to be read to replay a pod. Each round of reads may show that another is needed."""

from collections.abc import Iterable, Iterator

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.needs import Need, every
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.requests import is_extended, pod_requests
from kubectl_explain_sched.scheduler import default_spread
from kubectl_explain_sched.scheduler.affinity_terms import needs_namespace_labels, terms_of
from kubectl_explain_sched.scheduler.claims import claims_of, class_name, is_bound
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.inter_pod_affinity import with_pod_rules
from kubectl_explain_sched.scheduler.plugins.node_volume_limits import attachables, is_limited


def needs(pod: Pod, cluster: Cluster, *, scores: bool = True, preemption: bool = True) -> Iterator[Need]:
    """For the filters, and unless they are turned off here, for scores and preemption."""
    cycle = Cycle(pod, cluster)
    yield every(kinds.NODE)
    yield every(kinds.POD)
    yield from _storage(pod, cluster)
    yield from _devices(pod, cluster)
    yield from default_spread.needs(cycle, "DoNotSchedule")
    if scores:
        yield from default_spread.needs(cycle, "ScheduleAnyway")
    if _selects_namespaces([pod], scores) or cluster.actual.memo(
        ("selects namespaces", scores),
        lambda: _selects_namespaces((other for other, _ in with_pod_rules(Cycle(pod, cluster.actual))), scores),
    ):
        yield every(kinds.NAMESPACE)
    if preemption and not pod.spec.node_name:
        yield every(kinds.PRIORITY_CLASS)
        if lowest_priority(cluster) < pod.priority:
            yield every(kinds.BUDGET)


def priorities(cluster: Cluster) -> list[int]:
    """Of the pods that were on nodes when the cluster was read, lowest first."""
    actual = cluster.actual
    return actual.memo("priorities", lambda: sorted({pod.priority for pod in actual.all(kinds.POD) if pod.placed}))


def lowest_priority(cluster: Cluster) -> float:
    return min(priorities(cluster), default=float("inf"))


def _selects_namespaces(pods: Iterable[Pod], preferred: bool) -> bool:
    return any(needs_namespace_labels(term) for pod in pods for term in terms_of(pod, preferred=preferred))


def _storage(pod: Pod, cluster: Cluster) -> Iterator[Need]:
    if pod.claim_names:
        yield every(kinds.CLAIM, pod.namespace)
    claims = claims_of(pod, cluster)
    # A pod that does not exist yet comes with claims that do not either.
    planned = not pod.metadata.uid and len(claims) < len(pod.claim_names)
    unbound = [claim for claim in claims if not is_bound(claim)]
    if claims or planned:
        yield every(kinds.VOLUME)
    if unbound or planned:
        yield every(kinds.STORAGE_CLASS)
    classes = filter(None, (cluster.get(kinds.STORAGE_CLASS, class_name(claim)) for claim in unbound))
    for storage_class in cluster.all(kinds.STORAGE_CLASS) if planned else classes:
        if storage_class.volume_binding_mode == "WaitForFirstConsumer":
            yield every(kinds.CSI_DRIVER)
            if (driver := cluster.get(kinds.CSI_DRIVER, storage_class.provisioner)) and driver.spec.storage_capacity:
                yield every(kinds.CSI_CAPACITY)
    wanted = attachables(pod, cluster)
    if wanted or planned:
        yield every(kinds.CSI_NODE)
        if cluster.release.missing_driver_blocks:
            yield every(kinds.CSI_DRIVER)
    if planned:
        wanted |= {(each.provisioner, "") for each in cluster.all(kinds.STORAGE_CLASS)}
    if wanted and is_limited(wanted, cluster):
        yield from (every(kinds.CLAIM), every(kinds.VOLUME), every(kinds.STORAGE_CLASS))
        if cluster.release.attachments_count:
            yield every(kinds.ATTACHMENT)


def _devices(pod: Pod, cluster: Cluster) -> Iterator[Need]:
    release = cluster.release
    if pod.spec.resource_claims:
        yield every(kinds.RESOURCE_CLAIM, pod.namespace)
    if pod.spec.resource_claims or (
        release.devices_back_extended_resources and any(map(is_extended, pod_requests(pod, release)))
    ):
        yield every(kinds.DEVICE_CLASS)
