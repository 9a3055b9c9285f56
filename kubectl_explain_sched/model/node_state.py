"""A node with the pods that hold room on it."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar, cast

from kubectl_explain_sched.model.node import Node
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.quantity import Amounts, amounts, total
from kubectl_explain_sched.model.release import Release
from kubectl_explain_sched.model.requests import pod_requests, requests_of

V = TypeVar("V")


class NodeState:
    """Never changed once made, so what it works out is worked out once and shared by every what-if."""

    def __init__(self, node: Node, pods: tuple[Pod, ...], release: Release) -> None:
        self.node = node
        self.name = node.name
        self.labels = node.labels
        self.pods = pods
        self.release = release
        self._memo: dict[str, Any] = {}

    def memo(self, key: str, compute: Callable[[], V]) -> V:
        """Work out once something that depends only on the node and its pods."""
        if key not in self._memo:
            self._memo[key] = compute()
        return cast(V, self._memo[key])

    @cached_property
    def allocatable(self) -> Amounts:
        return amounts(self.node.status.allocatable)

    @cached_property
    def requests(self) -> list[Amounts]:
        """The request of each of `pods`, in the same order."""
        return requests_of(self.pods, self.release)

    @cached_property
    def requested(self) -> Amounts:
        """Pod slots are the resource `pods`."""
        return total(self.requests) | {"pods": len(self.pods)}

    @cached_property
    def lowest_priority(self) -> float:
        return min((pod.priority for pod in self.pods), default=float("inf"))

    def free(self, resource: str) -> int:
        """Negative on an overcommitted node."""
        return self.allocatable.get(resource, 0) - self.requested.get(resource, 0)

    def with_pod(self, pod: Pod) -> "NodeState":
        state = NodeState(self.node, (*self.pods, pod), self.release)
        state.allocatable = self.allocatable
        state.requests = [*self.requests, pod_requests(pod, self.release)]
        state.requested = total([self.requested, state.requests[-1]]) | {"pods": len(state.pods)}
        return state

    def without(self, *pods: Pod) -> "NodeState":
        gone = {pod.key for pod in pods}
        kept = [index for index, pod in enumerate(self.pods) if pod.key not in gone]
        state = NodeState(self.node, tuple(self.pods[index] for index in kept), self.release)
        state.allocatable = self.allocatable
        state.requests = [self.requests[index] for index in kept]
        return state
