"""Present usage, from metrics.k8s.io."""

from kubectl_explain_sched.model.meta import Fields, KubeObject, Time
from kubectl_explain_sched.model.quantity import Quantities, amount


class ContainerMetrics(Fields, frozen=True):
    name: str = ""
    usage: Quantities = {}


class PodMetrics(KubeObject, frozen=True):
    timestamp: Time | None = None
    containers: tuple[ContainerMetrics, ...] = ()

    @property
    def memory(self) -> dict[str, int]:
        """The working set of each container."""
        return {each.name: amount("memory", each.usage["memory"]) for each in self.containers if "memory" in each.usage}
