"""What Prometheus remembers of pods, and how to ask for it."""

from msgspec import Struct

from kubectl_explain_sched.model.meta import Fields, Key, Time


class HistoryOf(Struct, frozen=True, tag="history", omit_defaults=True):
    """One summary for each pod of the last `seconds` that is named in `pods` or belongs to one of `apps` or `runs`."""

    namespace: str
    seconds: int
    pods: tuple[str, ...] = ()
    apps: tuple[str, ...] = ()
    """Spark application names or ids."""
    runs: tuple[str, ...] = ()
    """Prefixes of executor pod names."""


class SamplesOf(Struct, frozen=True, tag="samples", omit_defaults=True):
    """The memory samples of these pods in the `seconds` up to `until`."""

    pods: tuple[Key, ...]
    until: Time
    seconds: int


HistoryNeed = HistoryOf | SamplesOf


class Sample(Struct, frozen=True, array_like=True, gc=False):
    at: Time
    bytes: int


class ContainerHistory(Fields, frozen=True):
    """Peaks are the largest samples, and so lower bounds."""

    name: str
    limit: int | None = None
    peak: int | None = None
    """Of the working set."""
    reason: str = ""
    """Why it terminated, from kube-state-metrics."""
    working_set: tuple[Sample, ...] = ()
    rss: tuple[Sample, ...] = ()


class PodHistory(Fields, frozen=True):
    namespace: str
    name: str
    node: str = ""
    app_id: str = ""
    app: str = ""
    last_seen: Time | None = None
    """About when it was last sampled."""
    reason: str = ""
    """The pod's `status.reason`, from kube-state-metrics."""
    cause: str = ""
    """The cause code that the agent exported."""
    died_at: Time | None = None
    """From the agent."""
    containers: tuple[ContainerHistory, ...] = ()

    def container(self, name: str) -> ContainerHistory | None:
        return next((container for container in self.containers if container.name == name), None)


class History(Fields, frozen=True):
    """The answer to one need."""

    pods: tuple[PodHistory, ...] = ()
