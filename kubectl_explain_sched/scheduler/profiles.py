"""Which plugins judge a pod, in what order, with what weights and arguments."""

from collections.abc import Mapping
from dataclasses import dataclass

from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.pod import DEFAULT_SCHEDULER, Pod
from kubectl_explain_sched.model.scheduler_config import (
    Extender,
    PluginArgs,
    PluginChoice,
    PluginConfig,
    PluginSet,
    ProfileConfig,
    SchedulerConfig,
    ScoringStrategy,
)

GKE_PACKING = "gke.io/optimize-utilization-scheduler"

_NO_ARGS = PluginArgs()
_DEFAULTS = (
    PluginChoice("NodeUnschedulable"),
    PluginChoice("NodeName"),
    PluginChoice("TaintToleration", 3),
    PluginChoice("NodeAffinity", 2),
    PluginChoice("NodePorts"),
    PluginChoice("NodeResourcesFit", 1),
    PluginChoice("VolumeRestrictions"),
    PluginChoice("NodeVolumeLimits"),
    PluginChoice("VolumeBinding"),
    PluginChoice("VolumeZone"),
    PluginChoice("PodTopologySpread", 2),
    PluginChoice("InterPodAffinity", 2),
    PluginChoice("DynamicResources", 2),
    PluginChoice("DefaultPreemption"),
    PluginChoice("NodeResourcesBalancedAllocation", 1),
    PluginChoice("ImageLocality", 1),
    PluginChoice("NodeDeclaredFeatures"),
)
_IN_TREE = {choice.name for choice in _DEFAULTS} | {
    *("PrioritySort", "DefaultBinder", "SchedulingGates", "GangScheduling"),
    *("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits"),
}
_PACKING = PluginConfig("NodeResourcesFit", PluginArgs(scoring_strategy=ScoringStrategy("MostAllocated")))
_BUILT_IN = (ProfileConfig(DEFAULT_SCHEDULER), ProfileConfig(GKE_PACKING, plugin_config=(_PACKING,)))


@dataclass(frozen=True)
class Profile:
    """Each extension point maps its plugins, in order, to their weights."""

    pre_filter: Mapping[str, int]
    filter: Mapping[str, int]
    post_filter: Mapping[str, int]
    score: Mapping[str, int]
    arguments: Mapping[str, PluginArgs]
    percentage_to_score: int
    extenders: tuple[Extender, ...]
    presumed: bool
    """Whether it stands in for a configuration that its vendor does not publish."""

    def args(self, plugin: str) -> PluginArgs:
        return self.arguments.get(plugin, _NO_ARGS)


def is_known(scheduler_name: str, cluster: Cluster) -> bool:
    """Whether this is the default scheduler, GKE's packing profile, or a profile of the given configuration."""
    return (scheduler_name or DEFAULT_SCHEDULER) in _profiles(cluster)


def profile_of(pod: Pod, cluster: Cluster) -> Profile:
    """The default profile stands in for a scheduler that is not known."""
    profiles = _profiles(cluster)
    return profiles.get(pod.spec.scheduler_name, profiles[DEFAULT_SCHEDULER])


def unknown_plugins(*points: Mapping[str, int]) -> list[str]:
    return sorted({name for point in points for name in point} - _IN_TREE)


def _profiles(cluster: Cluster) -> dict[str, Profile]:
    def resolve() -> dict[str, Profile]:
        config = cluster.reading.scheduler_config or SchedulerConfig()
        # A configuration without profiles describes the default one; with them, it describes only those.
        built_in = {each.scheduler_name: _resolved(each, SchedulerConfig()) for each in _BUILT_IN}
        given = config.profiles or (ProfileConfig(),)
        return built_in | {each.scheduler_name: _resolved(each, config) for each in given}

    return cluster.actual.memo("profiles", resolve)


def _resolved(profile: ProfileConfig, config: SchedulerConfig) -> Profile:
    everywhere = _multi_point(profile.plugins.get("multiPoint", PluginSet()))
    pre_filter, filter, post_filter, score = (
        _at_point(profile.plugins.get(point, PluginSet()), everywhere)
        for point in ("preFilter", "filter", "postFilter", "score")
    )
    percentage = profile.percentage_of_nodes_to_score
    return Profile(
        pre_filter,
        filter,
        post_filter,
        score,
        {each.name: each.args for each in profile.plugin_config},
        config.percentage_of_nodes_to_score if percentage is None else percentage,
        config.extenders,
        presumed=profile is _BUILT_IN[1],
    )


def _weights(choices: tuple[PluginChoice, ...]) -> dict[str, int]:
    return {choice.name: choice.weight or 1 for choice in choices}


def _without(plugins: dict[str, int], disabled: tuple[PluginChoice, ...]) -> dict[str, int]:
    names = {choice.name for choice in disabled}
    return {} if "*" in names else {name: weight for name, weight in plugins.items() if name not in names}


def _multi_point(chosen: PluginSet) -> dict[str, int]:
    """A default that is enabled again keeps its place but not its weight."""
    return _without(_weights(_DEFAULTS), chosen.disabled) | _weights(chosen.enabled)


def _at_point(chosen: PluginSet, everywhere: dict[str, int]) -> dict[str, int]:
    """Plugins named both here and under multiPoint run first, and those named only here run last."""
    inherited, named = _without(everywhere, chosen.disabled), _weights(chosen.enabled)
    return {name: 0 for name in named if name in inherited} | inherited | named
