"""Sends each diagnosis to the fixes that suit it."""

from collections.abc import Iterator, Sequence

from kubectl_explain_sched.diagnose.finding import Code, Diagnosis
from kubectl_explain_sched.diagnose.question import Question
from kubectl_explain_sched.fixes.autoscaling import autoscaler_fixes
from kubectl_explain_sched.fixes.fix import Fix
from kubectl_explain_sched.fixes.queues import queue_fixes
from kubectl_explain_sched.fixes.search import advise, waiting_for
from kubectl_explain_sched.fixes.spark.search import spark_fixes
from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.meta import KubeObject
from kubectl_explain_sched.model.needs import Need, every
from kubectl_explain_sched.model.reading import Seen

OPTIONAL: frozenset[Need] = frozenset({every(kinds.BUDGET), every(kinds.QUOTA)})
"""They say which pods may be moved. Without them none is, so a refusal is not worth naming as a gap."""

_HELD = {Code.QUEUE_FULL, Code.GANG_WAITING, Code.PLACEHOLDER_MISMATCH, Code.SCHEDULING_GATED, Code.SUSPENDED}


def needs(question: Question, cluster: Cluster) -> Iterator[Need]:
    """Beyond what a diagnosis reads."""
    if question.fixes and cluster.nodes and cluster.seen(kinds.POD) >= Seen.PRESUMED:
        waiting = any(question.scope in (None, pod.namespace) for pod in cluster.waiting_pods)
        yield from OPTIONAL if waiting else ()


def remedies(
    diagnosis: Diagnosis, cluster: Cluster, limit: int, manifests: Sequence[KubeObject] = ()
) -> tuple[list[Fix], list[str]]:
    """At most `limit` fixes, and notes such as that waiting is an option or that nothing works.

    `manifests` are those of `-f`. While a queue or a gate holds the pods, no change to nodes would start them.
    """
    codes = {cause.code for cause in diagnosis.causes}
    if not limit or not codes or Code.AWAITING_PREEMPTION in codes:
        return [], []
    if codes & _HELD:
        return queue_fixes(diagnosis, cluster)[:limit], []
    if (fixes := spark_fixes(diagnosis, cluster, limit)) is not None:
        notes = waiting_for(diagnosis) if diagnosis.pods and Code.DRIVER_DEADLOCK not in codes else []
    else:
        fixes, notes = advise(diagnosis, limit, manifests)
    if Code.AWAITING_NODE in codes:
        fixes, notes = [fix for fix in fixes if not fix.add_nodes], []
    scaling = autoscaler_fixes(diagnosis, cluster)
    return [*scaling, *fixes][:limit], notes if fixes or not scaling else []
