"""A host port can be held once for each protocol and address on a node."""

from collections.abc import Iterator

from kubectl_explain_sched.model.meta import Key
from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.pod import Pod, Port
from kubectl_explain_sched.model.release import Release
from kubectl_explain_sched.scheduler.blockers import Blocker, PortTaken
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.base import Filter

# The IPv6 wildcard `::` is an address like any other to the scheduler.
_ANY_ADDRESS = "0.0.0.0"


class NodePorts(Filter):
    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self.wanted = host_ports(cycle.pod, cycle.release)
        self.idle = not self.wanted
        self.evicted: dict[Key, Pod] = {}

    def blockers(self, state: NodeState) -> Iterator[Blocker]:
        release = self.cycle.release
        held = state.memo("ports", lambda: [(pod, port) for pod in state.pods for port in host_ports(pod, release)])
        if freed := {_identity(port) for pod in self.evicted.values() for port in host_ports(pod, release)}:
            held = [(pod, port) for pod, port in held if not (self._stays(pod) and _identity(port) in freed)]
        for port in self.wanted:
            if holders := {pod.key: pod for pod, other in held if _clash(port, other)}:
                yield PortTaken(tuple(holders.values()), port)

    def suppose(self, pod: Pod, state: NodeState, delta: int) -> None:
        """Upstream keeps a set of ports, so evicting one of two pods that were bound to the same port frees it."""
        if delta > 0:
            self.evicted.pop(pod.key, None)
        elif pod.placed:
            self.evicted[pod.key] = pod

    def _stays(self, pod: Pod) -> bool:
        return pod.placed and pod.priority >= self.cycle.pod.priority


def host_ports(pod: Pod, release: Release) -> list[Port]:
    containers = pod.spec.containers
    if pod.spec.init_containers and release.sidecar_ports_count:
        containers += tuple(container for container in pod.spec.init_containers if container.is_sidecar)
    return [port for container in containers for port in container.ports if port.host_port > 0]


def _identity(port: Port) -> tuple[int, str, str]:
    return port.host_port, port.protocol or "TCP", port.host_ip or _ANY_ADDRESS


def _clash(one: Port, other: Port) -> bool:
    (*ours, our_address), (*theirs, their_address) = _identity(one), _identity(other)
    return ours == theirs and (our_address == their_address or _ANY_ADDRESS in (our_address, their_address))
