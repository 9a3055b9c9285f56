"""Diagnoses and their fixes, as a Report."""

from kubectl_explain_sched.capacity.survey import survey
from kubectl_explain_sched.diagnose import answer, spark, triage
from kubectl_explain_sched.diagnose.bound import Ranked
from kubectl_explain_sched.diagnose.finding import Diagnosis
from kubectl_explain_sched.diagnose.question import Question
from kubectl_explain_sched.diagnose.unbound import Unbound
from kubectl_explain_sched.fixes.remedies import remedies
from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.reading import Seen
from kubectl_explain_sched.report.gaps import gaps_of
from kubectl_explain_sched.report.nodes import ranking_of, scheduling_of
from kubectl_explain_sched.report.structs import ClusterInfo, Explanation, Report

_MOST_SEARCHES = 8


def report_on(question: Question, cluster: Cluster, *, all_nodes: bool = False) -> Report:
    diagnoses = answer.diagnose(question, cluster)
    with_nodes = all_nodes or len(diagnoses) == 1
    is_triage = answer.mode_of(question, cluster) == "triage"
    nodes_known = bool(cluster.nodes) or cluster.seen(kinds.NODE) >= Seen.PRESUMED
    return Report(
        cluster=ClusterInfo(
            version=".".join(map(str, cluster.version)) if cluster.version else None,
            nodes=len(cluster.nodes) if nodes_known else None,
            read_at=cluster.now,
        ),
        summary=triage.overview(diagnoses, question, cluster) if is_triage else None,
        gaps=[
            *gaps_of(diagnoses, answer.needs(question, cluster), cluster),
            *(spark.triage_gaps(question, cluster) if is_triage else ()),
        ],
        explanations=[
            _explanation(each, question, cluster, with_nodes, search=not is_triage or index < _MOST_SEARCHES)
            for index, each in enumerate(diagnoses)
        ],
        capacity=survey(cluster, question.shapes, question.pool_label) if question.capacity else None,
    )


def _explanation(
    diagnosis: Diagnosis, question: Question, cluster: Cluster, with_nodes: bool, *, search: bool
) -> Explanation:
    fixes, advice = remedies(diagnosis, cluster, question.fixes * search, question.manifests)
    if question.fixes and not search:
        advice = [f"A triage looks for fixes to its first {_MOST_SEARCHES} troubles. Ask about this one by name."]
    replayed = isinstance(diagnosis, Unbound) and diagnosis.nodes_known
    return Explanation(
        pods=[*(pod.ref for pod in diagnosis.pods), *diagnosis.gone],
        owner=diagnosis.owner,
        stage=diagnosis.stage,
        headline=diagnosis.headline,
        causes=list(diagnosis.causes),
        facts=list(diagnosis.facts),
        notes=[*diagnosis.notes, *advice],
        scheduling=scheduling_of(diagnosis, with_nodes) if isinstance(diagnosis, Unbound) and replayed else None,
        ranking=ranking_of(diagnosis, with_nodes) if isinstance(diagnosis, Ranked) else None,
        spark=spark.summary_of(diagnosis),
        forecast=diagnosis.forecast,
        fixes=fixes,
        ask=[] if question.manifests or question.spark_conf is not None else _ask(diagnosis),
    )


def _ask(diagnosis: Diagnosis) -> list[str]:
    refs = [*(pod.ref for pod in diagnosis.pods), *diagnosis.gone]
    if diagnosis.application and diagnosis.owner:
        return ["-n", diagnosis.application.namespace, diagnosis.owner]
    if refs:
        namespace, _, name = refs[0].partition("/")
        return ["-n", namespace, name]
    return ["-n", diagnosis.subject.namespace, diagnosis.owner] if diagnosis.subject and diagnosis.owner else []
