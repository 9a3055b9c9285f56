import pytest

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.quantity import MI
from kubectl_explain_sched.scheduler.preferences import unmet_wishes
from kubectl_explain_sched.scheduler.scoring import rank, sample_size
from tests.scheduler.replaying import kinds_of, replayed, scores
from tests.support.objects import (
    container,
    expression,
    node,
    node_affinity,
    pod,
    pod_affinity,
    pod_anti_affinity,
    pod_term,
    replica_set,
    service,
    spread,
)

WEB = {"app": "web"}
BALANCE = "NodeResourcesBalancedAllocation"
HALF_FULL = (node(cpu="4", memory="8Gi"), pod("other", node="n1", cpu="2", memory="1Gi"))


def test_fit_scores_the_free_share():
    assert scores("NodeResourcesFit", pod(cpu="1", memory="1Gi"), *HALF_FULL) == [50]


def test_an_absent_request_is_scored_as_a_little_and_zero_as_zero():
    small = node(cpu="1", memory="1000Mi")
    assert scores("NodeResourcesFit", pod(), small) == [85]
    assert scores("NodeResourcesFit", pod(cpu="0", memory="0"), small) == [100]


def test_fit_ignores_the_pod_level_requests_of_the_incoming_pod_only():
    small, sized = node(cpu="1", memory="1000Mi"), {"requests": {"cpu": "500m", "memory": "500Mi"}}
    assert scores("NodeResourcesFit", pod(resources=sized), small) == [85]
    assert scores("NodeResourcesFit", pod(), small, pod("other", node="n1", resources=sized)) == [35]


@pytest.mark.parametrize(("version", "expected"), [("1.35.0", 75), ("1.36.0", 72)])
def test_balance_scores_the_result_and_from_1_36_the_change(version, expected):
    assert scores(BALANCE, pod(cpu="1", memory="1Gi"), *HALF_FULL, version=version) == [expected]


@pytest.mark.parametrize(
    ("plugin", "version", "expected"),
    [
        (BALANCE, "1.32.3", 100),
        (BALANCE, "1.33.0", None),
        ("NodeAffinity", "1.29.4", 0),
        ("NodeAffinity", "1.30.0", None),
    ],
)
def test_later_releases_skip_a_plugin_with_nothing_to_say(plugin, version, expected):
    assert scores(plugin, pod(), node(), version=version) == [expected]


def test_taints_are_scored_against_the_worst_node():
    nodes = [
        node(f"n{i}", taints=[f"t{j}:PreferNoSchedule" for j in range(count)]) for i, count in enumerate([3, 1, 0])
    ]
    assert scores("TaintToleration", pod(), *nodes) == [0, 3 * 67, 300]


@pytest.mark.parametrize(
    ("peers", "owner"), [(service("web", WEB), None), (replica_set("web", pod(labels=WEB)), "ReplicaSet/web")]
)
def test_default_spreading_favours_a_node_without_a_zone(peers, owner):
    nodes = [node(f"n{index}", zone=zone) for index, zone in enumerate(["1", "1", "2", None])]
    pods = [pod(f"w{index}", node=f"n{on}", labels=WEB) for index, on in enumerate([0, 0, 0, 1, 2, 2])]
    assert scores("PodTopologySpread", pod(labels=WEB, owner=owner), *nodes, *pods, peers) == [22, 66, 76, 200]


def test_a_node_without_the_key_of_an_explicit_constraint_scores_nothing():
    subject = pod(spread=[spread(WEB, when="ScheduleAnyway")])
    assert scores("PodTopologySpread", subject, node(zone="a"), node("n2")) == [200, 0]


def test_the_rules_of_existing_pods_pull_and_push():
    wants = pod("wants", node="n1", affinity=pod_affinity(pod_term(WEB)))
    shuns = pod("shuns", node="n2", affinity=pod_anti_affinity(preferred=[(3, pod_term(WEB))]))
    assert scores("InterPodAffinity", pod(labels=WEB), node(), node("n2"), node("n3"), wants, shuns) == [200, 0, 150]


@pytest.mark.parametrize(("version", "expected"), [("1.29.4", 48), ("1.30.0", 24)])
def test_an_image_is_worth_its_size_times_its_spread_over_the_containers(version, expected):
    nodes = (node(images={"big:latest": 1000 * MI}), node("n2"))
    assert scores("ImageLocality", pod(image="big", init=[container()]), *nodes, version=version) == [expected, 0]


def test_the_ranking_gives_the_tied_set_and_what_separates_it_from_the_next():
    ranking = rank(replayed(pod(), node(), node("n2"), node("n3", taints=["t:PreferNoSchedule"])))
    assert (ranking.tied, ranking.sampled) == (("n1", "n2"), False)
    assert ranking.nodes[0].lead_over(ranking.nodes[2]) == {"TaintToleration": 300}


def test_a_nominated_node_that_fits_wins_without_scores():
    assert rank(replayed(pod(status={"nominatedNodeName": "n2"}), node(), node("n2"))).nominated == "n2"


@pytest.mark.parametrize(
    ("nodes", "percentage", "sample"), [(99, 0, 100), (300, 0, 144), (5000, 0, 500), (300, 100, 300)]
)
def test_a_large_cluster_is_sampled(nodes, percentage, sample):
    assert sample_size(nodes, percentage) == sample


@pytest.mark.parametrize(("cordoned", "sample"), [(0, 100), (1, None)])
def test_sampling_applies_only_when_more_nodes_fit_than_are_looked_for(cordoned, sample):
    nodes = [node(f"n{index}", unschedulable=index < cordoned) for index in range(101)]
    assert rank(replayed(pod(), *nodes)).sample == sample


def test_unread_services_are_a_gap_in_the_ranking_only():
    result = replayed(pod(), node(), unread=[kinds.SERVICE])
    assert (result.gaps, [gap.what for gap in rank(result).gaps]) == ((), ["services"])


def test_unmet_wishes_name_the_term_and_who_is_in_the_way():
    affinity = [
        node_affinity(preferred=[(10, expression("disk", "In", "ssd"))]),
        pod_affinity(preferred=[(5, pod_term({"app": "db"}))]),
        pod_anti_affinity(preferred=[(7, pod_term(WEB))]),
    ]
    nodes = (node(labels={"disk": "hdd"}, taints=["t:PreferNoSchedule"]), node("n2", labels={"disk": "ssd"}))
    pods = (pod("w", node="n1", labels=WEB), pod("db", node="n2", labels={"app": "db"}))
    result = replayed(pod(affinity=affinity), *nodes, *pods)
    disk, near, apart, taint = unmet_wishes(result, "n1")
    assert (disk.unmet[0].actual, disk.met_on, near.pods, apart.pods[0].name, taint.taint.key) == (
        "hdd",
        1,
        (),
        "w",
        "t",
    )
    assert kinds_of(unmet_wishes(result, "n2")) == []


@pytest.mark.parametrize(("version", "expected"), [("1.31.4", 75), ("1.32.0", 50)])
def test_the_sidecars_of_pods_on_a_node_add_to_its_score_from_1_32(version, expected):
    quarter = {"cpu": "1", "memory": "4Gi"}
    other = pod("other", node="n1", sidecars=[container(**quarter)], **quarter)
    assert scores("NodeResourcesFit", pod(cpu="0", memory="0"), node(), other, version=version) == [expected]
