from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.reading import Seen
from tests.support.clusters import cluster_of, typed
from tests.support.objects import node, pod


def names(objects):
    return [each.name for each in objects]


def test_a_what_if_leaves_the_cluster_under_it_as_it_was():
    cluster = cluster_of(node("n1"), node("n2"), pod("a", cpu="1", node="n1"), pod("b", cpu="2"))
    other = cluster.changed(add=[typed(pod("b", cpu="2", node="n1"))], remove=[cluster.get(kinds.POD, "a", "default")])
    assert (other.nodes["n1"].free("cpu"), names(other.all(kinds.POD)), names(other.waiting_pods)) == (2000, ["b"], [])
    assert (cluster.nodes["n1"].free("cpu"), names(cluster.waiting_pods)) == (3000, ["b"])
    assert other.nodes["n2"] is cluster.nodes["n2"]


def test_what_ifs_stack_and_a_changed_node_keeps_its_pods():
    cluster = cluster_of(node("n1"), pod("a", cpu="1", node="n1"))
    larger = cluster.changed(add=[typed(node("n1", cpu="8"))]).changed(add=[typed(node("n2"))])
    assert {name: state.free("cpu") for name, state in larger.nodes.items()} == {"n1": 7000, "n2": 4000}
    assert [(old and old.name, new.name) for old, new in larger.differences(kinds.NODE)] == [("n1", "n1"), (None, "n2")]


def test_unread_is_not_empty():
    cluster = cluster_of(pod("a"), unread=[kinds.POD, kinds.NODE])
    assert [cluster.seen(kind) for kind in (kinds.NODE, kinds.POD, kinds.QUOTA)] == [Seen.NONE, Seen.PART, Seen.WHOLE]
    assert cluster.absence(kinds.POD, "b", "default") is Seen.NONE


def test_the_release_is_the_servers_or_else_the_newest_kubelets():
    nodes = [node(name, status={"nodeInfo": {"kubeletVersion": name}}) for name in ("v1.30.9", "v1.30.10+k3s1")]
    assert cluster_of(*nodes, version="v1.31.4-eks-2d5f260").version == (1, 31, 4)
    assert cluster_of(*nodes, version=None).version == (1, 30, 10)


def test_pods_are_found_by_any_of_their_marks_once_in_order_and_under_a_what_if():
    cluster = cluster_of(
        pod("b", labels={"x": "1", "y": "1"}), pod("a", labels={"y": "1"}), pod("c", labels={"z": "1"})
    )
    other = cluster.changed(add=[typed(pod("a")), typed(pod("c", labels={"x": "1"}))])
    found = [names(each.pods_under("label keys", lambda pod: pod.labels, "xy")) for each in (other, cluster)]
    assert found == [["b", "c"], ["a", "b"]]
