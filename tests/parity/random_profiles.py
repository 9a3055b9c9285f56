"""Random scheduler profiles."""

from tests.parity.dice import GPU
from tests.parity.random_pods import node_expression
from tests.parity.tally import SCORERS
from tests.support import objects as o


def _args(plugin, **args):
    return {"pluginConfig": [{"name": plugin, "args": o.fields(**args)}]}


def _weighted(dice):
    names = dice.some(("cpu", "memory", GPU, "ephemeral-storage"), 4)
    return [{"name": name, "weight": dice.randint(1, 5)} for name in names]


def most_allocated(dice):
    strategy = o.fields(type="MostAllocated", resources=dice.maybe(0.6, _weighted(dice)))
    return _args("NodeResourcesFit", scoring_strategy=strategy)


def capacity_ratio(dice):
    shape = [{"utilization": at, "score": dice.randint(0, 10)} for at in sorted(dice.sample(range(0, 101, 10), 3))]
    strategy = {"type": "RequestedToCapacityRatio", "requestedToCapacityRatio": {"shape": shape}}
    return _args("NodeResourcesFit", scoring_strategy=strategy | {"resources": _weighted(dice)})


def weights(dice):
    enabled = [{"name": name, "weight": dice.randint(1, 9)} for name in dice.some(SCORERS, 4)]
    balanced = [{"name": each["name"], "weight": 1} for each in _weighted(dice)]
    plugins = {dice.choice(("score", "multiPoint")): {"enabled": enabled}}
    return {"plugins": plugins} | _args("NodeResourcesBalancedAllocation", resources=balanced)


def disabled_plugins(dice):
    """Without VolumeZone, a claim whose volume is gone gets as far as the VolumeBinding filter."""
    everywhere = ["VolumeZone", *dice.some(("TaintToleration", "NodePorts", "InterPodAffinity", "ImageLocality"))]
    points = {"multiPoint": everywhere, "score": dice.some(SCORERS)}
    return {"plugins": {point: {"disabled": [{"name": name} for name in names]} for point, names in points.items()}}


def reordered_filters(dice):
    first = dice.some(("InterPodAffinity", "PodTopologySpread", "VolumeBinding", "NodeResourcesFit", "NodePorts"), 3)
    plugins = {"filter": {"enabled": [{"name": name} for name in first]}}
    if dice.chance(0.3):
        plugins["postFilter"] = {"disabled": [{"name": dice.choice(("*", "DefaultPreemption"))}]}
    return {"plugins": plugins}


def ignored_resources(dice):
    ignored = dice.choice(({"ignored_resources": [GPU]}, {"ignored_resource_groups": [GPU.split("/")[0]]}))
    return _args("NodeResourcesFit", **ignored)


def added_affinity(dice):
    added = o.node_affinity(node_expression(dice), preferred=[(dice.randint(1, 100), node_expression(dice))])
    return _args("NodeAffinity", added_affinity=added["nodeAffinity"])


def default_constraints(dice):
    constraints = [
        o.spread(None, key, max_skew=dice.randint(1, 2), when=dice.choice(("DoNotSchedule", "ScheduleAnyway")))
        for key in dice.some((o.HOSTNAME, o.ZONE, "rack"))
    ]
    return _args("PodTopologySpread", defaulting_type="List", default_constraints=constraints)


def affinity_weights(dice):
    options = {"hard_pod_affinity_weight": dice.choice((0, 7, 100))}
    return _args("InterPodAffinity", ignore_preferred_terms_of_existing_pods=dice.chance(0.5), **options)


_PROFILES = (
    most_allocated,
    capacity_ratio,
    weights,
    disabled_plugins,
    reordered_filters,
    ignored_resources,
    added_affinity,
    default_constraints,
    affinity_weights,
)


def profile(dice, seed):
    """Every third seed has a profile of its own, each kind in turn."""
    if seed % 3:
        return {"schedulerName": "default-scheduler"}
    return {"schedulerName": "default-scheduler", **_PROFILES[seed // 3 % len(_PROFILES)](dice)}
