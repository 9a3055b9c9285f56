"""Sends each diagnosis to the fixes that suit it."""

from kubectl_explain_sched.diagnose.finding import Diagnosis
from kubectl_explain_sched.fixes.autoscaling import autoscaler_fixes
from kubectl_explain_sched.fixes.fix import Fix
from kubectl_explain_sched.fixes.queues import queue_fixes
from kubectl_explain_sched.model.cluster import Cluster


def remedies(diagnosis: Diagnosis, cluster: Cluster, limit: int) -> tuple[list[Fix], list[str]]:
    """At most `limit` fixes, and notes such as that waiting is an option or that nothing works."""
    if not limit or not diagnosis.causes:
        return [], []
    return [*queue_fixes(diagnosis, cluster), *autoscaler_fixes(diagnosis, cluster)][:limit], []
