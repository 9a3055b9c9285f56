"""Filters that look at one node at a time."""

import pytest

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.quantity import GI
from kubectl_explain_sched.scheduler.blockers import Shortfall
from tests.scheduler.replaying import feasible, kinds_of, replayed
from tests.support.objects import container, expression, host_port, node, node_affinity, node_term, pod, resource


def test_every_blocker_is_kept_and_only_the_first_plugin_reports():
    crowded = node(cpu="1", taints=["a=1:NoSchedule", "b:NoExecute", "c:PreferNoSchedule"], unschedulable=True)
    subject = pod(cpu="2", ports=[80], node_selector={"pool": "batch"})
    result = replayed(subject, crowded, pod("web", node="n1", ports=[80]))
    expected = ["Cordoned", "UntoleratedTaint", "UntoleratedTaint", "SelectorUnmet", "PortTaken", "Shortfall"]
    assert kinds_of(result.blockers("n1")) == expected
    assert kinds_of(result.reported("n1")) == ["Cordoned"]
    assert result.blockers("n1")[4].culprits == ("default/web",)


@pytest.mark.parametrize(
    ("toleration", "fits"),
    [
        pytest.param("", True, id="everything"),
        pytest.param("gpu", True, id="any value and effect"),
        pytest.param("gpu=2:NoSchedule", True, id="exact"),
        pytest.param("gpu=3:NoSchedule", False, id="another value"),
        pytest.param("gpu=2:NoExecute", False, id="another effect"),
        pytest.param({"key": "gpu", "operator": "Gt", "value": "1"}, True, id="greater"),
        pytest.param({"key": "gpu", "operator": "Lt", "value": "2"}, False, id="not less"),
    ],
)
def test_a_toleration_has_to_match_key_value_and_effect(toleration, fits):
    assert bool(feasible(pod(tolerations=[toleration]), node(taints=["gpu=2:NoSchedule"]))) is fits


def test_tolerating_its_taint_passes_a_cordon():
    assert feasible(pod(tolerations=["node.kubernetes.io/unschedulable"]), node(unschedulable=True)) == ["n1"]


def test_a_node_that_is_not_ready_but_untainted_takes_pods():
    assert feasible(pod(), node(ready=False)) == ["n1"]


def test_each_unmet_expression_comes_with_the_nodes_own_value():
    affinity = node_affinity(
        node_term(expression("gen", "Gt", 5), expression("os", "Exists")), expression("ssd", "Exists")
    )
    result = replayed(
        pod(node_selector={"pool": "batch"}, affinity=affinity), node(labels={"pool": "web", "gen": "3", "os": "x"})
    )
    selector, required = result.blockers("n1")
    assert [(str(each.requirement), each.actual) for each in selector.unmet] == [("pool=batch", "web")]
    assert [[(str(each.requirement), each.actual) for each in term] for term in required.terms] == [
        [("gen>5", "3")],
        [("ssd", None)],
    ]


def test_an_empty_term_matches_no_node():
    assert feasible(pod(affinity=node_affinity({})), node()) == []


def test_nodes_that_are_never_tried_keep_their_blockers():
    result = replayed(pod(affinity=node_affinity(node_term(names=["n1"]))), node(), node("n2", taints=["a:NoSchedule"]))
    assert kinds_of(result.blockers("n2")) == ["UntoleratedTaint", "NodeAffinityUnmet"]


@pytest.mark.parametrize(
    ("held", "wanted", "fits"),
    [
        pytest.param(host_port(80), host_port(80, "UDP"), True, id="another protocol"),
        pytest.param(host_port(80, ip="10.0.0.1"), host_port(80, ip="10.0.0.2"), True, id="another address"),
        pytest.param(host_port(80, ip="10.0.0.1"), host_port(80), False, id="wanted on every address"),
        pytest.param(host_port(80, ip="0.0.0.0"), host_port(80, ip="10.0.0.1"), False, id="held on every address"),
        pytest.param(host_port(80, ip="::"), host_port(80, ip="10.0.0.1"), True, id="the IPv6 wildcard is not one"),
    ],
)
def test_a_port_clashes_on_the_same_protocol_and_address(held, wanted, fits):
    assert bool(feasible(pod(ports=[wanted]), node(), pod("web", node="n1", ports=[held]))) is fits


@pytest.mark.parametrize(("version", "fits"), [("1.33.4", True), ("1.34.0", False)])
def test_a_sidecars_port_counts_from_1_34(version, fits):
    holder = pod("web", node="n1", sidecars=[container(ports=[80])])
    assert bool(feasible(pod(ports=[80]), node(), holder, version=version)) is fits


def test_every_shortfall_is_reported_with_its_numbers():
    subject = pod(cpu="2", memory="1Gi", requests={"nvidia.com/gpu": 1})
    result = replayed(subject, node(pods=1, memory="2Gi"), pod("big", node="n1", cpu="3"))
    assert result.reported("n1") == [
        Shortfall("pods", 1, 0),
        Shortfall("cpu", 2000, 1000),
        Shortfall("nvidia.com/gpu", 1, 0),
    ]
    assert [each.allocatable for each in result.blockers("n1")] == [1, 4000, 0]


def test_a_resource_that_is_not_requested_may_be_overcommitted():
    assert feasible(pod(memory="1Gi", cpu="0"), node(cpu="1"), pod("big", node="n1", cpu="3")) == ["n1"]


def test_a_terminating_pod_holds_its_room_and_a_finished_one_does_not():
    leaving = pod("leaving", node="n1", memory="10Gi", metadata={"deletionTimestamp": "2026-01-02T03:04:00Z"})
    done = pod("done", node="n1", memory="5Gi", phase="Succeeded")
    assert replayed(pod(memory="7Gi"), node(), leaving, done).blockers("n1") == [Shortfall("memory", 7 * GI, 6 * GI)]


@pytest.mark.parametrize(("priority", "holders"), [(4, []), (5, ["promised"]), (6, ["promised"])])
def test_a_nominated_pod_holds_room_against_pods_of_its_priority_or_lower(priority, holders):
    promised = pod("promised", cpu="3", priority=priority, status={"nominatedNodeName": "n1"})
    blockers = replayed(pod(cpu="2", priority=5), node(), promised).blockers("n1")
    assert [holder.name for each in blockers for holder in each.nominated] == holders


def test_a_pod_does_not_hold_its_nominated_node_against_itself():
    subject = pod(cpu="3", status={"nominatedNodeName": "n1"})
    assert feasible(subject, node(), subject) == ["n1"]


@pytest.mark.parametrize(("version", "nodes"), [("1.35.0", ["n1", "n2"]), ("1.36.0", ["n2"])])
def test_restarting_all_containers_needs_a_node_that_declares_it_from_1_36(version, nodes):
    subject = pod(containers=[container(restart_policy_rules=[{"action": "RestartAllContainers"}])])
    declared = node("n2", status={"declaredFeatures": ["RestartAllContainersOnContainerExits"]})
    assert feasible(subject, node(), declared, version=version) == nodes


def test_from_1_36_a_resource_that_devices_may_provide_is_undetermined():
    gpus = resource("resource.k8s.io/v1", "DeviceClass", "gpu", spec={"extendedResourceName": "nvidia.com/gpu"})
    subject = pod(requests={"nvidia.com/gpu": 1})
    result = replayed(subject, node(), gpus, version="1.36.0")
    assert (result.blockers("n1"), result.undetermined) == ([], True)
    assert not replayed(subject, node(), version="1.36.0").feasible


def test_without_nodes_or_pods_the_answer_is_undetermined():
    result = replayed(pod(), unread=[kinds.NODE, kinds.POD])
    assert (result.undetermined, [gap.what for gap in result.gaps]) == (True, ["nodes", "pods"])
