import pytest

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.scheduler.preemption import lowest_helpful_class, preempt
from tests.scheduler.replaying import kinds_of, replayed, said
from tests.support.objects import node, pdb, pod, priority_class, pv, pvc

GUARDED = {"app": "guarded"}
URGENT = pod(cpu="4", priority=1000)
PREEMPTED = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}


def on(host, *priorities, minute=0, cpu="1", labels=None):
    started = {"startTime": f"2026-01-01T00:{minute:02}:00Z"}
    return [
        pod(f"{host}-{priority}-{minute}-{index}", node=host, cpu=cpu, priority=priority, status=started, labels=labels)
        for index, priority in enumerate(priorities)
    ]


def preempted(subject, *objects, **options):
    return preempt(replayed(subject, *objects, **options))


def victims(preemption):
    return {each.node: [victim.name for victim in each.victims] for each in preemption.best}


@pytest.mark.parametrize(
    ("pods", "best"),
    [
        pytest.param([*on("n1", 1, labels=GUARDED), *on("n2", 500)], ["n2"], id="fewest broken budgets"),
        pytest.param([*on("n1", 100), *on("n2", 99, 99)], ["n2"], id="lowest top priority"),
        pytest.param([*on("n1", 100, 10, 10), *on("n2", 100, 100)], ["n2"], id="the offset favours fewer victims"),
        pytest.param([*on("n1", 100, 20), *on("n2", 100, 10)], ["n2"], id="lowest sum"),
        pytest.param([*on("n1", 5, minute=1), *on("n2", 5, minute=2)], ["n2"], id="youngest"),
        pytest.param([*on("n1", 5), *on("n2", 5)], ["n1", "n2"], id="a tie"),
    ],
)
def test_the_node_that_is_harmed_least_is_chosen(pods, best):
    assert list(victims(preempted(URGENT, node(), node("n2"), pdb("guard", GUARDED), *pods))) == best


def test_higher_and_older_pods_are_spared_first():
    pods = [*on("n1", 9, 1), *on("n1", 5, minute=1), *on("n1", 5, minute=2)]
    result = preempted(pod(cpu="2", priority=10), node(), *pods)
    assert (victims(result), result.best[0].interchangeable) == ({"n1": ["n1-5-2-0", "n1-1-0-1"]}, False)


def test_twins_of_which_one_has_to_go_are_interchangeable():
    assert preempted(pod(cpu="3", priority=10), node(), *on("n1", 1, 1)).best[0].interchangeable


@pytest.mark.parametrize(
    ("budget", "victim"),
    [
        pytest.param(pdb("guard", GUARDED), "n1-9-0-0", id="protected"),
        pytest.param(pdb("guard", GUARDED, allowed=1), "n1-1-0-0", id="disruption allowed"),
        pytest.param(pdb("guard", {}), "n1-1-0-0", id="empty selector"),
        pytest.param(pdb("guard", GUARDED, namespace="other"), "n1-1-0-0", id="another namespace"),
    ],
)
def test_a_protected_pod_is_spared_before_one_of_higher_priority(budget, victim):
    pods = [*on("n1", 1, labels=GUARDED), *on("n1", 9)]
    assert victims(preempted(pod(cpu="3", priority=10), node(), budget, *pods)) == {"n1": [victim]}


def test_a_budget_never_forbids_preemption():
    (best,) = preempted(URGENT, node(), pdb("guard", GUARDED), *on("n1", 1, labels=GUARDED)).best
    assert (best.violations, [budget.name for budget in best.budgets]) == (1, ["guard"])


@pytest.mark.parametrize(("version", "best"), [("1.31.2", "n1"), ("1.31.3", "n2"), ("1.30.7", "n2"), ("1.32.0", "n2")])
def test_older_releases_take_a_protected_victim_for_the_highest(version, best):
    pods = [*on("n1", 1, labels=GUARDED), *on("n1", 900), *on("n2", 5, labels=GUARDED)]
    assert list(victims(preempted(URGENT, node(), node("n2"), pdb("guard", GUARDED), *pods, version=version))) == [best]


def test_the_user_of_a_read_write_once_pod_claim_can_be_evicted():
    objects = (pvc(volume="pv1", modes=["ReadWriteOncePod"]), pv(), pod("user", node="n2", claims=["data"]))
    assert victims(preempted(pod(claims=["data"], priority=1), node(), node("n2"), *objects)) == {"n2": ["user"]}


def test_why_it_cannot_help_is_given_for_each_node():
    nodes = (node(taints=["t:NoSchedule"]), node("n2"), node("n3"))
    result = preempted(URGENT, *nodes, *on("n2", 1000), *on("n3", 1, 2000))
    assert (result.helps, result.unresolvable, result.no_victims) == (False, ("n1",), ("n2",))
    assert kinds_of(result.still_blocked["n3"]) == ["Shortfall"]


@pytest.mark.parametrize(("version", "hopeless"), [("1.33.4", ()), ("1.34.0", ("n1",))])
def test_from_1_34_a_node_that_is_too_small_is_not_tried(version, hopeless):
    assert preempted(URGENT, node(cpu="2"), version=version).unresolvable == hopeless


def test_a_pod_can_decline_to_preempt():
    polite = pod(cpu="4", priority=1000, preemption_policy="Never")
    assert said(polite, node(), *on("n1", 1)).endswith("preemption: not eligible due to preemptionPolicy=Never.")


@pytest.mark.parametrize(
    ("conditions", "taints", "obstacle"),
    [
        pytest.param([PREEMPTED], [], "waiting", id="its victim"),
        pytest.param([], [], None, id="deleted for another reason"),
        pytest.param([PREEMPTED], ["t:NoSchedule"], None, id="the node has become hopeless"),
    ],
)
def test_a_nominated_pod_waits_for_its_victims(conditions, taints, obstacle):
    leaving = {"deletionTimestamp": "2026-01-02T03:04:00Z"}
    victim = pod("victim", node="n1", cpu="1", metadata=leaving, status={"conditions": conditions})
    result = preempted(pod(cpu="4", priority=9, status={"nominatedNodeName": "n1"}), node(taints=taints), victim)
    assert (result.obstacle, len(result.awaited)) == (obstacle, bool(obstacle))


@pytest.mark.parametrize(("count", "sampled"), [(100, False), (101, True)])
def test_the_search_stops_after_a_hundred_candidates(count, sampled):
    names = [f"n{index}" for index in range(count)]
    result = preempted(URGENT, *map(node, names), *(each for name in names for each in on(name, 1)))
    assert (result.sampled, len(result.candidates), len(result.possible)) == (sampled, 100, count)


def test_unread_budgets_are_a_gap_only_where_there_are_victims():
    assert [gap.what for gap in preempted(URGENT, node(), *on("n1", 1), unread=[kinds.BUDGET]).gaps] == [
        kinds.BUDGET.resource
    ]
    assert preempted(URGENT, node(), *on("n1", 1000), unread=[kinds.BUDGET]).gaps == ()


@pytest.mark.parametrize(("held_by", "name"), [(10, "mid"), (100, "high"), (1000, None)])
def test_the_lowest_class_that_would_help_may_preempt_and_is_not_a_system_one(held_by, name):
    classes = [priority_class(*each) for each in (("high", 1000), ("low", 10), ("mid", 100), ("system-x", 2000000000))]
    polite = priority_class("polite", 50, preemption_policy="Never")
    found = lowest_helpful_class(replayed(pod(cpu="4"), node(), *on("n1", held_by), *classes, polite))
    assert (found and found.name) == name
