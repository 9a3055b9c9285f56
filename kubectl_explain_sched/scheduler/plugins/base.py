"""What a plugin is: prepared once for a pod, then a cheap check of each node."""

from collections.abc import Iterable, Mapping, Sequence

from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.selectors import NodeSelectorTerm
from kubectl_explain_sched.scheduler.blockers import Blocker, Terms, Unmet
from kubectl_explain_sched.scheduler.cycle import Cycle

MAX_SCORE = 100

Scores = list[int] | None
"""From 0 to 100 for each feasible node in order, or None if the plugin skips this pod."""


class Filter:
    idle = False
    """Whether it will pass every node, whatever pods come and go."""
    rejections: Sequence[Blocker] = ()
    """Why no node is tried at all."""
    only: set[str] | None = None
    """The names of the only nodes that are tried."""

    def __init__(self, cycle: Cycle) -> None:
        self.cycle = cycle

    def blockers(self, state: NodeState) -> Iterable[Blocker]:
        """All that this plugin holds against the node, in the order in which upstream checks."""
        raise NotImplementedError

    def reported(self, blockers: Sequence[Blocker]) -> Sequence[Blocker]:
        """Those of its blockers that upstream gets to."""
        return blockers[:1]

    def move(self, pod: Pod, state: NodeState, delta: int) -> None:
        """Count a pod that joins (1) or leaves (-1) the node, as the next cycle would."""

    def suppose(self, pod: Pod, state: NodeState, delta: int) -> None:
        """The same within one cycle, for a nominated pod or a victim. Upstream takes shortcuts here."""
        self.move(pod, state, delta)


def unmet_terms(terms: Iterable[NodeSelectorTerm], state: NodeState) -> Terms:
    return tuple(unmet_in(term, state) for term in terms)


def unmet_in(term: NodeSelectorTerm, state: NodeState) -> tuple[Unmet, ...]:
    return tuple(
        Unmet(each, state.name if each in term.match_fields else state.labels.get(each.key))
        for each in term.unmet(state.name, state.labels)
    )


def has_keys(labels: Mapping[str, str], keys: Iterable[str]) -> bool:
    return all(key in labels for key in keys)


def scaled(raw: Sequence[int]) -> list[int]:
    """The highest becomes 100."""
    most = max(raw, default=0)
    return [MAX_SCORE * value // most if most else 0 for value in raw]


def rounded(value: float) -> int:
    """Half rounds up, as in Go; Python's `round` would go to the even number. For values that are not negative."""
    whole = int(value)
    return whole + (value - whole >= 0.5)
