import pytest

from kubectl_explain_sched.scheduler.profiles import GKE_PACKING, is_known
from kubectl_explain_sched.scheduler.scoring import rank
from tests.scheduler.replaying import feasible, kinds_of, replayed, said, scores, with_args
from tests.support.objects import ZONE, expression, node, node_affinity, pod, service

HALF_FULL = (node(cpu="4", memory="8Gi"), node("n2", cpu="4", memory="8Gi"), pod("x", node="n1", cpu="2", memory="1Gi"))
SMALL = {"cpu": "1", "memory": "1Gi"}
GPU = {"requests": {"nvidia.com/gpu": 1}}


def with_plugins(**points):
    return {"profiles": [{"plugins": points}]}


def named(*names, **rest):
    return [{"name": name, **rest} for name in names]


def test_a_profile_applies_to_pods_with_its_scheduler_name():
    config = {"profiles": [{"schedulerName": "lax", "plugins": {"filter": {"disabled": named("TaintToleration")}}}]}
    tainted = node(taints=["t:NoSchedule"])
    assert feasible(pod(scheduler_name="lax"), tainted, config=config) == ["n1"]
    assert feasible(pod(), tainted, config=config) == []


def test_a_filter_that_is_named_runs_first():
    config = with_plugins(filter={"enabled": named("NodeResourcesFit")})
    result = replayed(pod(cpu="9"), node(unschedulable=True), config=config)
    assert kinds_of(result.blockers("n1")) == ["Shortfall", "Cordoned"]


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        pytest.param(with_plugins(score={"enabled": named("TaintToleration", weight=5)}), 500, id="at its point"),
        pytest.param(with_plugins(multiPoint={"enabled": named("TaintToleration")}), 100, id="named without a weight"),
        pytest.param(with_plugins(score={"disabled": named("*")}), None, id="all disabled"),
    ],
)
def test_weights_can_be_set(config, expected):
    assert scores("TaintToleration", pod(), node(), config=config) == [expected]


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ({"type": "MostAllocated"}, [50, 18]),
        ({"type": "MostAllocated", "resources": [{"name": "cpu", "weight": 3}, {"name": "memory"}]}, [62, 21]),
        (
            {
                "type": "RequestedToCapacityRatio",
                "requestedToCapacityRatio": {
                    "shape": [{"utilization": 20, "score": 0}, {"utilization": 70, "score": 10}]
                },
            },
            [55, 10],
        ),
    ],
)
def test_the_scoring_strategy_can_pack(strategy, expected):
    config = with_args("NodeResourcesFit", scoringStrategy=strategy)
    assert scores("NodeResourcesFit", pod(**SMALL), *HALF_FULL, config=config) == expected


def test_gkes_packing_scheduler_is_known_and_its_ranking_carries_a_caveat():
    result = replayed(pod(scheduler_name=GKE_PACKING, **SMALL), *HALF_FULL)
    ranking = rank(result)
    assert (is_known(GKE_PACKING, result.cluster), result.gaps, ranking.tied, len(ranking.gaps)) == (
        True,
        (),
        ("n1",),
        1,
    )


@pytest.mark.parametrize("args", [{"ignoredResources": ["nvidia.com/gpu"]}, {"ignoredResourceGroups": ["nvidia.com"]}])
def test_an_extended_resource_can_be_ignored(args):
    assert feasible(pod(**GPU), node(), config=with_args("NodeResourcesFit", **args)) == ["n1"]


def test_added_affinity_has_its_own_reason():
    config = with_args("NodeAffinity", addedAffinity=node_affinity(expression("pool", "Exists"))["nodeAffinity"])
    assert "1 node(s) didn't match scheduler-enforced node affinity." in said(pod(), node(), config=config)


def test_default_constraints_can_be_hard():
    hard = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    config = with_args("PodTopologySpread", defaultingType="List", defaultConstraints=[hard])
    web = {"app": "web"}
    objects = (node(zone="a"), node("n2", zone="b"), service("web", web), pod("w", node="n1", labels=web))
    assert feasible(pod(labels=web), *objects, config=config) == ["n2"]


def test_without_preemption_the_message_has_no_tail():
    config = with_plugins(postFilter={"disabled": named("*")})
    assert said(pod(cpu="9"), node(), config=config) == "0/1 nodes are available: 1 Insufficient cpu."


@pytest.mark.parametrize(
    ("subject", "config", "gaps", "undetermined"),
    [
        (pod(), with_plugins(multiPoint={"enabled": named("Coscheduling")}), ["scheduler plugin Coscheduling"], True),
        (pod(), with_plugins(score={"enabled": named("Trimaran")}), [], False),
        (pod(), {"extenders": [{"filterVerb": "filter"}]}, ["scheduler extender 1"], True),
        (pod(), {"extenders": [{"filterVerb": "filter", "managedResources": named("nvidia.com/gpu")}]}, [], False),
        (pod(scheduler_name="volcano"), None, ["scheduler volcano"], False),
        (pod(scheduling_group={"podGroupName": "g"}), None, ["gang scheduling"], True),
    ],
)
def test_what_is_not_modelled_is_a_named_gap(subject, config, gaps, undetermined):
    result = replayed(subject, node(), config=config)
    assert ([gap.what for gap in result.gaps], result.undetermined) == (gaps, undetermined)


@pytest.mark.parametrize(
    ("version", "caveat"),
    [
        ("1.28.9", "rules of 1.29"),
        ("1.35.1", "unverified"),
        ("1.37.2", "unverified"),
        ("1.40.0", "rules of 1.37"),
        (None, "unknown"),
    ],
)
def test_a_release_that_was_not_run_says_so(version, caveat):
    (gap,) = replayed(pod(), node(), version=version).gaps
    assert caveat in gap.why
