"""Nodes that refuse a pod for different reasons: each reason is blamed for its own nodes, and no others."""

import pytest

from kubectl_explain_sched.model import kinds
from tests.support import objects as o
from tests.support.answers import ask_cluster
from tests.support.clusters import cluster_of

WEB = {"app": "web"}


def ask(*objects, node=None, **options):
    return ask_cluster(cluster_of(*objects, **options), "p", node=node)


def repels(labels):
    return o.pod_anti_affinity(o.pod_term(labels))


@pytest.mark.parametrize(
    ("large", "code"),
    [
        pytest.param({"unschedulable": True}, "Cordoned", id="cordoned"),
        pytest.param({"taints": ["node.kubernetes.io/not-ready:NoSchedule"]}, "Taint", id="not ready"),
    ],
)
def test_the_only_node_that_is_large_enough_is_the_nearest_miss(large, code):
    assert ask(o.node("large", cpu=32, **large), o.node("small"), o.pod(cpu=8)).codes == [code, "TooLarge"]


@pytest.mark.parametrize(
    ("taint", "codes"), [("team=a", ["TooLarge", "Taint"]), ("node-role.kubernetes.io/control-plane", ["TooLarge"])]
)
def test_a_pod_that_is_too_large_is_told_of_a_reserved_node_that_would_hold_it(taint, codes):
    assert ask(o.node("large", cpu=32, taints=[taint]), o.node("small"), o.pod(cpu=8)).codes == codes


def test_a_node_with_the_cpu_but_not_the_memory_is_named():
    nodes = o.node("n1", cpu=16, memory="4Gi"), o.node("n2", cpu=2, memory="64Gi")
    assert "n1 has the cpu, but only 4Gi memory" in ask(*nodes, o.pod(cpu=8, memory="32Gi")).summary


def test_idle_nodes_without_pod_slots_are_not_said_to_lack_cpu():
    idle = [each for name in ("n1", "n2") for each in (o.node(name, pods=1), o.pod(f"on-{name}", node=name))]
    answer = ask(*idle, o.node("full"), o.pod("hog", cpu=4, node="full"), o.pod(cpu=1))
    assert answer.codes[0] == "TooManyPods"
    assert "n1 has 4 cpu and 0 pod slots" in answer.text and "at most 4 each" not in answer.text


def test_nodes_are_not_called_full_when_a_rule_keeps_it_off_an_idle_one():
    shy = o.pod("shy", node="idle", affinity=repels(WEB))
    answer = ask(o.node("idle"), shy, o.node("full"), o.pod("hog", cpu=4, node="full"), o.pod(cpu=1, labels=WEB))
    assert answer.only["headline"].endswith("no room on full, and pod anti-affinity on idle.")


def test_its_own_rule_and_another_pods_are_told_apart():
    others = o.pod("db", node="n1", labels={"app": "db"}), o.pod("shy", node="n2", affinity=repels(WEB))
    summary = ask(o.node("n1"), o.node("n2"), *others, o.pod(labels=WEB, affinity=repels({"app": "db"}))).summary
    assert "rules out n1, because of default/db" in summary and "both nodes" not in summary
    assert "default/shy allows no pod with app=web on the same node. That rules out n2." in summary


def test_a_node_without_a_zone_does_not_hide_the_skew():
    nodes = o.node("bare"), o.node("n1", zone="a"), o.node("n2", zone="b", taints=["x"])
    summary = ask(*nodes, o.pod("w", node="n1", labels=WEB), o.pod(labels=WEB, spread=[o.spread(WEB)])).summary
    assert summary.startswith("Spreading by zone rules out n1") and "nodeTaintsPolicy: Honor" in summary


def test_a_misspelt_selector_does_not_make_the_pod_too_large_for_another_pool():
    nodes = o.node("n1", labels={"pool": "batch"}), o.node("n2", cpu=1, labels={"pool": "web"})
    assert ask(*nodes, o.pod(cpu=2, node_selector={"pool": "bacth"})).codes == ["NodeAffinity"]


def test_a_daemon_sets_pod_whose_node_is_gone_is_told_so():
    pod = o.pod(owner="DaemonSet/agent", affinity=o.node_affinity(o.node_term(names=["gone"])))
    assert "node gone, which does not exist" in ask(o.node(), pod).summary


def test_with_pods_unread_neither_one_nodes_cause_nor_preemption_is_certain():
    answer = ask(o.node(), o.pod("hog", cpu=4, node="n1"), o.pod(cpu=1), node="n1", unread=[kinds.POD])
    assert answer.only["causes"][0]["confidence"] == "likely"
    assert "Among the pods that were read, preemption cannot help" in answer.text
