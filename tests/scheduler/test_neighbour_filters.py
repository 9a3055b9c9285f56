"""Filters that count pods across nodes: topology spread and pod affinity."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.scheduler.filters import Filters
from tests.scheduler.replaying import CREATED, feasible, kinds_of, replayed
from tests.support.clusters import cluster_of, typed
from tests.support.objects import ZONE, namespace, node, pod, pod_affinity, pod_anti_affinity, pod_term, pvc, spread

WEB, DB = {"app": "web"}, {"app": "db"}
ZONES = (node("a1", zone="a"), node("a2", zone="a"), node("b1", zone="b"))
LEAVING = {"deletionTimestamp": "2026-01-02T03:04:00Z"}


def web(name, on, **rest):
    return pod(name, node=on, labels=WEB, **rest)


def test_a_tainted_zone_holds_the_minimum_unless_taints_are_honoured():
    objects = (node("a1", zone="a"), node("b1", zone="b", taints=["x:NoSchedule"]), web("w", "a1"))
    (skew,) = replayed(pod(labels=WEB, spread=[spread(WEB)]), *objects).blockers("a1")
    assert (skew.domain, skew.skew, skew.minimum, skew.emptiest, skew.counts) == ("a", 2, 0, ("b",), {"a": 1, "b": 0})
    assert feasible(pod(labels=WEB, spread=[spread(WEB, node_taints_policy="Honor")]), *objects) == ["a1"]


@pytest.mark.parametrize(("policy", "nodes"), [("Honor", ["a1", "a2"]), ("Ignore", [])])
def test_a_zone_that_the_selector_excludes_counts_only_if_affinity_is_ignored(policy, nodes):
    subject = pod(labels=WEB, node_selector={ZONE: "a"}, spread=[spread(WEB, node_affinity_policy=policy)])
    assert feasible(subject, *ZONES, web("w", "a1")) == nodes


def test_too_few_domains_make_the_minimum_zero():
    subject = pod(labels=WEB, spread=[spread(WEB, min_domains=3)])
    (skew,) = replayed(subject, *ZONES, web("w", "a1"), web("v", "b1")).blockers("b1")
    assert (skew.minimum, skew.emptiest) == (0, ())


@pytest.mark.parametrize(
    ("match", "other"),
    [
        pytest.param(WEB, web("w", "a1", metadata=LEAVING), id="terminating"),
        pytest.param(WEB, web("w", "a1", namespace="other"), id="another namespace"),
        pytest.param({}, web("w", "a1"), id="empty selector"),
    ],
)
def test_spread_does_not_count_some_pods(match, other):
    assert feasible(pod(labels=WEB, spread=[spread(match)]), *ZONES, other) == ["a1", "a2", "b1"]


def test_match_label_keys_count_only_the_pods_own_revision():
    subject = pod(labels=WEB | {"rev": "2"}, spread=[spread(WEB, match_label_keys=["rev", "absent"])])
    old, new = pod("old", node="a1", labels=WEB | {"rev": "1"}), pod("new", node="b1", labels=WEB | {"rev": "2"})
    assert feasible(subject, *ZONES, old, new) == ["a1", "a2"]


def test_a_node_without_the_key_fails_spread_and_passes_anti_affinity():
    assert kinds_of(replayed(pod(spread=[spread(WEB)]), node()).blockers("n1")) == ["SpreadLabelMissing"]
    assert feasible(pod(affinity=pod_anti_affinity(pod_term(WEB, ZONE))), node(), web("w", "n1")) == ["n1"]


def test_one_pod_has_to_match_all_affinity_terms():
    subject = pod(affinity=pod_affinity(pod_term(WEB, ZONE), pod_term({"tier": "1"}, ZONE)))
    halves = (web("w", "a1"), pod("t", node="a1", labels={"tier": "1"}))
    assert feasible(subject, *ZONES, *halves, pod("both", node="b1", labels=WEB | {"tier": "1"})) == ["b1"]


def test_the_first_pod_of_a_group_may_go_to_any_node_with_the_key():
    subject = pod(labels=WEB, affinity=pod_affinity(pod_term(WEB, ZONE)))
    assert feasible(subject, *ZONES, node("bare"), web("w", "bare")) == ["a1", "a2", "b1"]
    assert feasible(subject, *ZONES, web("w", "b1")) == ["b1"]


def test_a_pod_without_rules_is_repelled_by_the_rule_of_another():
    loner = pod("loner", node="a1", affinity=pod_anti_affinity(pod_term(WEB, ZONE)))
    (repelled,) = replayed(pod(labels=WEB), *ZONES, loner).blockers("a2")
    assert (repelled.culprits, repelled.domain, str(repelled.term.label_selector)) == (
        ("default/loner",),
        "a",
        "app=web",
    )


@pytest.mark.parametrize(
    ("scope", "nodes"),
    [
        pytest.param({}, ["a2", "b1"], id="its own"),
        pytest.param({"namespaces": ["x"]}, ["a1", "b1"], id="listed"),
        pytest.param({"namespace_selector": {}}, [], id="all"),
        pytest.param({"namespaces": ["x"], "namespace_selector": {"matchLabels": {"t": "1"}}}, ["a1"], id="union"),
    ],
)
def test_a_term_covers_these_namespaces(scope, nodes):
    others = (web("w", "a1"), web("w", "a2", namespace="x"), web("w", "b1", namespace="y"), namespace("y", {"t": "1"}))
    assert feasible(pod(affinity=pod_anti_affinity(pod_term(WEB, **scope))), *ZONES, *others) == nodes


@pytest.mark.parametrize(
    ("version", "metadata", "fits"), [("1.31.0", None, True), ("1.30.3", None, False), ("1.31.0", CREATED, False)]
)
def test_label_keys_are_merged_for_a_pod_that_the_api_server_has_yet_to_see(version, metadata, fits):
    rule = pod_anti_affinity(pod_term(WEB, match_label_keys=["rev"]))
    subject = pod(labels={"rev": "2"}, affinity=rule, metadata=metadata)
    assert bool(feasible(subject, node(), web("w", "n1"), version=version)) is fits


def test_a_nominated_pod_does_not_attract():
    promised = pod("promised", labels=WEB, status={"nominatedNodeName": "n1"})
    result = replayed(pod(affinity=pod_affinity(pod_term(WEB))), node(), promised)
    assert kinds_of(result.blockers("n1")) == ["PodAffinityUnmet"]


@pytest.mark.parametrize(
    ("subject", "unread"),
    [
        pytest.param(pod(affinity=pod_affinity(pod_term(DB))), kinds.POD, id="affinity"),
        pytest.param(pod(labels=WEB, spread=[spread(WEB)]), kinds.POD, id="spread"),
        pytest.param(
            pod(affinity=pod_affinity(pod_term(WEB, namespace_selector={"matchLabels": {"t": "1"}}))),
            kinds.NAMESPACE,
            id="namespace labels",
        ),
    ],
)
def test_what_was_not_read_blocks_nothing(subject, unread):
    result = replayed(subject, *ZONES, web("w", "a1"), unread=[unread])
    assert (len(result.feasible), result.undetermined) == (3, True)
    assert {gap.what for gap in result.gaps} == {unread.resource}


RULES = st.fixed_dictionaries(
    {"labels": st.sampled_from([WEB, DB])},
    optional={
        "affinity": st.sampled_from(
            [make(pod_term(match, ZONE)) for make in (pod_affinity, pod_anti_affinity) for match in (WEB, DB)]
        ),
        "spread": st.sampled_from([[spread(WEB)], [spread({})]]),
        "claims": st.just(["data"]),
        "metadata": st.just(LEAVING),
    },
)


@settings(deadline=None, max_examples=150)
@given(RULES, st.lists(st.tuples(RULES, st.sampled_from(["a1", "a2", "b1"]), st.booleans()), max_size=5))
def test_filters_that_follow_each_move_agree_with_fresh_ones(rules, moves):
    subject = typed(pod(**rules))
    others = [(pod(f"o{index}", node=on, **each), there) for index, (each, on, there) in enumerate(moves)]
    claim = pvc(modes=["ReadWriteOncePod"], volume="pv1")
    cluster = cluster_of(*ZONES, claim, *(other for other, there in others if there), unread=[kinds.VOLUME])
    filters = Filters(subject, cluster)
    for other, there in ((typed(other), there) for other, there in others):
        (filters.remove if there else filters.add)(other, cluster.nodes[other.spec.node_name])
        cluster = cluster.changed(remove=[other]) if there else cluster.changed(add=[other])
        fresh = Filters(subject, cluster)
        for state in cluster.nodes.values():
            assert kinds_of(filters.blockers(state)) == kinds_of(fresh.blockers(state))
