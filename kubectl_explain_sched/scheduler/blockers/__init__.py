"""Why a node refuses a pod: numbers and culprits, without prose.

AffinityConflict, ClaimUnusable, ClaimUnbound and DeviceClaimUnusable refuse the pod before any node is tried.
"""

from kubectl_explain_sched.scheduler.blockers.base import Blocker, ByPods, Terms, Unmet
from kubectl_explain_sched.scheduler.blockers.devices import DeviceClaimUnusable, DevicesElsewhere
from kubectl_explain_sched.scheduler.blockers.neighbours import (
    PodAffinityUnmet,
    PodAntiAffinity,
    Repelled,
    Skew,
    SpreadLabelMissing,
)
from kubectl_explain_sched.scheduler.blockers.nodes import (
    AffinityConflict,
    Cordoned,
    EnforcedAffinityUnmet,
    FeaturesMissing,
    NodeAffinityUnmet,
    NotNamed,
    PortTaken,
    SelectorUnmet,
    Shortfall,
    UntoleratedTaint,
)
from kubectl_explain_sched.scheduler.blockers.storage import (
    ClaimInUse,
    ClaimUnbound,
    ClaimUnusable,
    DiskInUse,
    DriverMissing,
    NoVolume,
    StorageShortfall,
    VolumeElsewhere,
    VolumeLimit,
    VolumeZoneConflict,
)

__all__ = [
    "AffinityConflict",
    "Blocker",
    "ByPods",
    "ClaimInUse",
    "ClaimUnbound",
    "ClaimUnusable",
    "Cordoned",
    "DeviceClaimUnusable",
    "DevicesElsewhere",
    "DiskInUse",
    "DriverMissing",
    "EnforcedAffinityUnmet",
    "FeaturesMissing",
    "NoVolume",
    "NodeAffinityUnmet",
    "NotNamed",
    "PodAffinityUnmet",
    "PodAntiAffinity",
    "PortTaken",
    "Repelled",
    "SelectorUnmet",
    "Shortfall",
    "Skew",
    "SpreadLabelMissing",
    "StorageShortfall",
    "Terms",
    "Unmet",
    "UntoleratedTaint",
    "VolumeElsewhere",
    "VolumeLimit",
    "VolumeZoneConflict",
]
