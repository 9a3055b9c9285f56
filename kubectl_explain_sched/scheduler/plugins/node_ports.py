"""A host port can be held once for each protocol and address on a node."""

from collections.abc import Iterator

from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.pod import Pod, Port
from kubectl_explain_sched.model.release import Release
from kubectl_explain_sched.scheduler.blockers import Blocker, PortTaken
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.base import Filter

# The IPv6 wildcard `::` is an address like any other to the scheduler.
_ANY_ADDRESS = ("", "0.0.0.0")


class NodePorts(Filter):
    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self.wanted = host_ports(cycle.pod, cycle.release)
        self.idle = not self.wanted

    def blockers(self, state: NodeState) -> Iterator[Blocker]:
        held = state.memo(
            "ports", lambda: [(pod, port) for pod in state.pods for port in host_ports(pod, state.release)]
        )
        for port in self.wanted:
            if holders := {pod.key: pod for pod, other in held if _clash(port, other)}:
                yield PortTaken(tuple(holders.values()), port)


def host_ports(pod: Pod, release: Release) -> list[Port]:
    containers = pod.spec.containers
    if pod.spec.init_containers and release.sidecar_ports_count:
        containers += tuple(container for container in pod.spec.init_containers if container.is_sidecar)
    return [port for container in containers for port in container.ports if port.host_port > 0]


def _clash(one: Port, other: Port) -> bool:
    return (
        one.host_port == other.host_port
        and (one.protocol or "TCP") == (other.protocol or "TCP")
        and (one.host_ip == other.host_ip or one.host_ip in _ANY_ADDRESS or other.host_ip in _ANY_ADDRESS)
    )
