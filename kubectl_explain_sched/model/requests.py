"""What a pod asks of its node."""

from collections.abc import Callable

from kubectl_explain_sched.model.pod import Container, Pod
from kubectl_explain_sched.model.quantity import Amounts, amounts, largest, total
from kubectl_explain_sched.model.release import Release


def is_pod_level(resource: str) -> bool:
    """Whether `spec.resources` can set it."""
    return resource in ("cpu", "memory") or resource.startswith("hugepages-")


def over_containers(pod: Pod, value_of: Callable[[Container], Amounts]) -> Amounts:
    """The most that is needed at once: while all run, or while an init container runs beside the sidecars before it."""
    sidecars: list[Amounts] = []
    moments = []
    for container in pod.spec.init_containers:
        if container.is_sidecar:
            sidecars.append(value_of(container))
        else:
            moments.append(total([*sidecars, value_of(container)]))
    running = total([*sidecars, *map(value_of, pod.spec.containers)])
    return largest([running, *moments]) if moments else running


def pod_requests(pod: Pod, release: Release) -> Amounts:
    """The effective request: containers, then pod-level requests in their place, then overhead."""
    requests = over_containers(pod, lambda container: _container_requests(container, pod, release))
    if pod.spec.resources and release.pod_level_resources:
        requests |= {name: value for name, value in amounts(pod.spec.resources.requests).items() if is_pod_level(name)}
    return total([requests, amounts(pod.spec.overhead)]) if pod.spec.overhead else requests


def _container_requests(container: Container, pod: Pod, release: Release) -> Amounts:
    """During an in-place resize a container holds the largest of what it asks, was given and has."""
    asked = amounts(container.resources.requests)
    if not release.resize_counts:
        return asked
    statuses = pod.status.init_container_statuses if container.is_sidecar else pod.status.container_statuses
    for status in statuses:
        if status.name == container.name and status.resources is not None:
            held = [amounts(status.resources.requests), amounts(status.allocated_resources or {})]
            resize = pod.status.condition("PodResizePending")
            return largest(held if resize and resize.reason == "Infeasible" else [asked, *held])
    return asked
