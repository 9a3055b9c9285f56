import pytest

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.reading import Outcome, Reading, Seen
from kubectl_explain_sched.scheduler.needs import needs
from kubectl_explain_sched.scheduler.pipeline import replay
from kubectl_explain_sched.scheduler.preemption import preempt
from kubectl_explain_sched.scheduler.scoring import rank
from tests.scheduler.replaying import CREATED
from tests.support.clusters import NOW, typed
from tests.support.objects import csi_node, node, pod, pod_anti_affinity, pod_term, pv, pvc, resource, storage_class

ALWAYS = {"nodes", "pods", "services", "priorityclasses"}
USER = pod(claims=["data"], metadata=CREATED)
BOUND = [pvc(volume="pv1"), pv()]
CLAIMS = {"persistentvolumeclaims", "persistentvolumes", "csinodes"}
REPORTING = resource("storage.k8s.io/v1", "CSIDriver", "csi.example.com", spec={"storageCapacity": True})
BY_TEAM = pod_anti_affinity(pod_term({"a": "b"}, namespace_selector={"matchLabels": {"team": "x"}}))


def fetched(subject, objects):
    """A cluster that holds only what was asked for, round after round."""
    reading, there = Reading(NOW, "1.34.3"), [typed(each) for each in objects]
    while wanted := [need for need in needs(subject, Cluster(reading)) if not reading.answers(need)]:
        for need in wanted:
            reading.outcomes[need] = Outcome(Seen.WHOLE)
            reading.add(each for each in there if kinds.kind_of(each).resource == need.resource)
    return Cluster(reading)


@pytest.mark.parametrize(
    ("subject", "objects", "more"),
    [
        pytest.param(pod(), BOUND, set(), id="a plain pod"),
        pytest.param(pod(owner="ReplicaSet/web"), [], {"replicasets"}, id="a replica"),
        pytest.param(
            pod(priority=1, cpu="4"), [pod("low", node="n1", cpu="1")], {"poddisruptionbudgets"}, id="victims"
        ),
        pytest.param(pod(), [pod("other", node="n1", affinity=BY_TEAM)], {"namespaces"}, id="another pod's rule"),
        pytest.param(USER, BOUND, CLAIMS, id="a bound claim"),
        pytest.param(
            USER,
            [*BOUND, csi_node("n1", {"csi.example.com": 1})],
            CLAIMS | {"storageclasses", "volumeattachments"},
            id="attachment limits",
        ),
        pytest.param(
            USER,
            [pvc(storage_class="standard"), storage_class(), REPORTING],
            CLAIMS | {"storageclasses", "csidrivers", "csistoragecapacities"},
            id="a claim to provision",
        ),
    ],
)
def test_it_asks_for_all_that_the_answer_depends_on_and_no_more(subject, objects, more):
    cluster = fetched(typed(subject), [node(), *objects])
    assert {kinds.BY_RESOURCE[need.resource].plural for need in cluster.reading.outcomes} == ALWAYS | more
    result = replay(typed(subject), cluster)
    assert (*result.gaps, *rank(result).gaps, *preempt(result).gaps) == ()
