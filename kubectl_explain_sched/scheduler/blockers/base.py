"""What all blockers share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.selectors import Requirement


class Blocker(ABC):
    @property
    @abstractmethod
    def plugin(self) -> str:
        """The upstream plugin that refuses."""

    @property
    @abstractmethod
    def reason(self) -> str:
        """Upstream's text, in the release that is replayed."""

    @property
    def resolvable(self) -> bool:
        """Whether preemption would try a node that fails this way."""
        return False

    @property
    def culprits(self) -> tuple[str, ...]:
        """`namespace/name` of the other pods that cause it."""
        return ()


def worded() -> str:
    """A reason that the plugin fills in, because it depends on the release or on names."""
    return field(default="", compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Unmet:
    """A requirement that a node fails, and the node's value for that key: None if it has no such label."""

    requirement: Requirement
    actual: str | None


Terms = tuple[tuple[Unmet, ...], ...]
"""For each alternative term in order, what the node fails. An empty term matches no node and lists nothing."""


@dataclass(frozen=True)
class ByPods(Blocker):
    """A blocker that goes away with these pods."""

    pods: tuple[Pod, ...]

    resolvable = True

    @property
    def culprits(self) -> tuple[str, ...]:
        return tuple(pod.ref for pod in self.pods)
