"""Which pods a pod affinity term is about."""

from collections.abc import Iterator

from msgspec.structs import replace

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.placement import PodAffinityTerm
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.release import Release
from kubectl_explain_sched.model.selectors import Requirement
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.neighbours import Placed, placed_matching

_NAME_LABEL = "kubernetes.io/metadata.name"


def terms_of(pod: Pod, *, preferred: bool) -> Iterator[PodAffinityTerm]:
    for rules in (pod.spec.affinity.pod_affinity, pod.spec.affinity.pod_anti_affinity):
        yield from rules.required
        if preferred:
            yield from (wish.pod_affinity_term for wish in rules.preferred)


def needs_namespace_labels(term: PodAffinityTerm) -> bool:
    """Every namespace has its own name as a label, so a selector on that alone needs no Namespace object."""
    selector = term.namespace_selector
    return selector is not None and any(each.key != _NAME_LABEL for each in selector.requirements)


def as_stored(term: PodAffinityTerm, owner: Pod, release: Release) -> PodAffinityTerm:
    """The API server merges the label keys into the selector when it creates a pod, and gives it a uid."""
    selector = term.label_selector
    keyed = term.match_label_keys or term.mismatch_label_keys
    if not keyed or selector is None or owner.metadata.uid or not release.affinity_label_keys:
        return term
    merged = (
        Requirement(key, operator, (owner.labels[key],))
        for keys, operator in ((term.match_label_keys, "In"), (term.mismatch_label_keys, "NotIn"))
        for key in keys
        if key in owner.labels
    )
    expressions = tuple(dict.fromkeys((*selector.match_expressions, *merged)))
    return replace(term, label_selector=replace(selector, match_expressions=expressions))


def matches(term: PodAffinityTerm, owner: Pod, other: Pod, cycle: Cycle) -> bool:
    selector = as_stored(term, owner, cycle.release).label_selector
    return selector is not None and selector.matches(other.labels) and _covers(term, owner, other.namespace, cycle)


def matching(term: PodAffinityTerm, cycle: Cycle) -> Placed:
    """The pods on nodes that a term of the cycle's pod is about."""
    selector = as_stored(term, cycle.pod, cycle.release).label_selector
    for pod, state in placed_matching(cycle, selector, _namespaces(term, cycle.pod)):
        if _covers(term, cycle.pod, pod.namespace, cycle):
            yield pod, state


def sees_all(term: PodAffinityTerm, cycle: Cycle) -> bool:
    """Whether every pod that a term of the cycle's pod could be about is known."""
    if needs_namespace_labels(term) and not cycle.knows(kinds.NAMESPACE, None, "namespace selectors"):
        return False
    return all(cycle.knows(kinds.POD, namespace, "pod affinity") for namespace in _namespaces(term, cycle.pod))


def _namespaces(term: PodAffinityTerm, owner: Pod) -> list[str | None]:
    """Where to look; None is everywhere."""
    return [None] if term.namespace_selector is not None else [*dict.fromkeys(term.namespaces or [owner.namespace])]


def _covers(term: PodAffinityTerm, owner: Pod, namespace: str, cycle: Cycle) -> bool:
    """The listed namespaces and the selected ones; with neither, the owner's."""
    if term.namespace_selector is None:
        return namespace in (term.namespaces or (owner.namespace,))
    if namespace in term.namespaces:
        return True
    found = cycle.cluster.get(kinds.NAMESPACE, namespace)
    if not found and needs_namespace_labels(term) and not cycle.knows(kinds.NAMESPACE, None, "namespace selectors"):
        return False
    return term.namespace_selector.matches({_NAME_LABEL: namespace, **(found.labels if found else {})})
