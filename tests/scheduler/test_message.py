import pytest

from kubectl_explain_sched.scheduler.message import Verdict, parse, verdict
from tests.scheduler.replaying import kinds_of, replayed, said
from tests.support.objects import node, node_affinity, node_term, pod, pv, pvc

HOPELESS = "preemption: 0/1 nodes are available: 1 Preemption is not helpful for scheduling."


@pytest.mark.parametrize(
    ("version", "rest"),
    [
        ("v1.33.4-gke.1", f" {{gpu: true}}. {HOPELESS}"),
        ("v1.34.1+k3s1", f" {{gpu: true}}. no new claims to deallocate, {HOPELESS}"),
        ("v1.34.2-eks-2d5f260", f"(s). no new claims to deallocate, {HOPELESS}"),
        ("1.37.0", f"(s). {HOPELESS}"),
    ],
)
def test_the_wording_follows_the_patch_version(version, rest):
    text = said(pod(), node(taints=["gpu=true:NoSchedule"]), version=version)
    assert text == f"0/1 nodes are available: 1 node(s) had untolerated taint{rest}"


def test_reasons_are_sorted_as_text_with_their_counts():
    nodes = [node(f"n{index}", unschedulable=index < 10) for index in range(12)]
    expected = "0/12 nodes are available: 10 node(s) were unschedulable, 2 Insufficient cpu."
    assert str(verdict(replayed(pod(cpu="9"), *nodes))) == expected


@pytest.mark.parametrize(("version", "tail"), [("1.33.4", HOPELESS), ("1.34.3", "not found")])
def test_a_refusal_of_the_whole_pod_has_no_counts(version, tail):
    expected = f"0/1 nodes are available: pod has unbound immediate PersistentVolumeClaims. {tail}"
    assert said(pod(claims=["data"]), node(), pvc(), version=version) == expected


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("1.29.4", 'nodeinfo not found for node name "gone"'),
        ("1.31.4", f"0/1 nodes are available: {HOPELESS}"),
        ("1.32.3", f"0/1 nodes are available: 1 node(s) didn't satisfy plugin(s) [NodeAffinity]. {HOPELESS}"),
    ],
)
def test_a_pod_for_a_node_that_has_gone(version, expected):
    assert said(pod(affinity=node_affinity(node_term(names=["gone"]))), node(), version=version) == expected


def test_older_releases_take_a_local_volumes_hostname_for_a_node_name():
    objects = (node(labels={"kubernetes.io/hostname": "host"}), pvc(volume="pv1"), pv(node="host"))
    assert kinds_of(replayed(pod(claims=["data"]), *objects, version="1.30.3").blockers("n1")) == ["NotNamed"]
    assert replayed(pod(claims=["data"]), *objects, version="1.30.7").feasible == ["n1"]


@pytest.mark.parametrize(
    ("version", "tail"),
    [("1.36.0", ""), ("1.37.0", " preemption: found a potential placement for pod on node n1, preempting 1 victims")],
)
def test_successful_preemption_is_mentioned_from_1_37(version, tail):
    text = said(pod(cpu="4", priority=1), node(), pod("low", node="n1", cpu="1"), version=version)
    assert text == f"0/1 nodes are available: 1 Insufficient cpu.{tail}"


def test_there_is_no_message_for_a_pod_that_fits_and_a_short_one_without_nodes():
    assert (said(pod(), node()), said(pod())) == (None, "no nodes available to schedule pods")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "0/5 nodes are available: 2 Insufficient nvidia.com/gpu, 3 node(s) had untolerated taint {a.b/c: }. "
            + HOPELESS,
            Verdict(5, {"Insufficient nvidia.com/gpu": 2, "node(s) had untolerated taint {a.b/c: }": 3}),
        ),
        ("0/1 nodes are available: 1 Too many pods.", Verdict(1, {"Too many pods": 1})),
        (
            f"0/1 nodes are available: 1 Too many pods. still not schedulable, {HOPELESS}",
            Verdict(1, {"Too many pods": 1}),
        ),
        (f"0/1 nodes are available: {HOPELESS}", Verdict(1, {})),
        (
            '0/2 nodes are available: persistentvolumeclaim "c" not found. not found',
            Verdict(2, {}, 'persistentvolumeclaim "c" not found'),
        ),
        (f"0/1 nodes are available: 1 Too many pods. {HOPELESS}.", Verdict(1, {"Too many pods": 1})),
        ("no nodes available to schedule pods", Verdict(0, {})),
        ("Failed to schedule pod, incompatible with nodepool", None),
    ],
)
def test_a_recorded_message_is_read_without_its_tail(text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize(("version", "nodes"), [("1.29.4", []), ("1.29.7", ["n1"])])
def test_the_oldest_releases_give_up_if_any_named_node_has_gone(version, nodes):
    subject = pod(affinity=node_affinity(node_term(names=["gone"]), node_term(names=["n1"])))
    assert replayed(subject, node(), version=version).feasible == nodes


def test_the_plugin_that_refused_the_nominated_node_is_named_with_those_that_narrowed():
    subject = pod(affinity=node_affinity(node_term(names=["n1"])), status={"nominatedNodeName": "n1"})
    text = said(subject, node(unschedulable=True), node("n2"))
    assert "1 node(s) didn't satisfy plugin(s) [NodeAffinity NodeUnschedulable]" in text


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        (
            "1 node(s) had untolerated taint {a: }, 1 node(s) had untolerated taint {b: }",
            "2 node(s) had untolerated taint(s)",
            True,
        ),
        ("2 node(s) had untolerated taint {a: }", "2 node(s) had untolerated taint {b: }", False),
        (
            "2 node(s) had volume node affinity conflict",
            "2 node(s) didn't match PersistentVolume's node affinity",
            True,
        ),
        ("2 Insufficient cpu", "1 Insufficient cpu, 1 Too many pods", False),
    ],
)
def test_the_wording_of_another_release_is_no_disagreement(one, other, agree):
    first, second = (parse(f"0/2 nodes are available: {body}.") for body in (one, other))
    assert first.agrees_with(second) is second.agrees_with(first) is agree
