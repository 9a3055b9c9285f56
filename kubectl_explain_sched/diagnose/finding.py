"""What a diagnosis is made of."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from msgspec import Struct

from kubectl_explain_sched.diagnose.forecast import Forecast
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.reading import Gap, Seen
from kubectl_explain_sched.spark.application import Application

Confidence = Literal["certain", "likely", "possible"]


class Stage(StrEnum):
    NOT_CREATED = "NotCreated"
    QUEUED = "Queued"
    UNSCHEDULABLE = "Unschedulable"
    SCHEDULABLE = "Schedulable"
    STARTING = "Starting"
    RUNNING = "Running"
    TERMINATED = "Terminated"


class Code(StrEnum):
    QUOTA_EXCEEDED = "QuotaExceeded"
    QUOTA_REQUIRES_VALUE = "QuotaRequiresValue"
    LIMIT_RANGE = "LimitRange"
    ADMISSION_DENIED = "AdmissionDenied"
    FORBIDDEN = "Forbidden"
    DRIVER_NOT_RUNNING = "DriverNotRunning"
    SUSPENDED = "Suspended"

    SCHEDULING_GATED = "SchedulingGated"
    NO_SCHEDULER = "NoScheduler"
    QUEUE_FULL = "QueueFull"
    GANG_WAITING = "GangWaiting"
    PLACEHOLDER_MISMATCH = "PlaceholderMismatch"

    TOO_LARGE = "TooLarge"
    FRAGMENTATION = "Fragmentation"
    INSUFFICIENT_CAPACITY = "InsufficientCapacity"
    INSUFFICIENT_RESOURCES = "InsufficientResources"
    TOO_MANY_PODS = "TooManyPods"
    TAINT = "Taint"
    CORDONED = "Cordoned"
    NODE_AFFINITY = "NodeAffinity"
    POD_AFFINITY = "PodAffinity"
    POD_ANTI_AFFINITY = "PodAntiAffinity"
    TOPOLOGY_SPREAD = "TopologySpread"
    HOST_PORT = "HostPort"
    VOLUME = "Volume"
    DEVICE = "Device"
    NO_NODES = "NoNodes"
    AWAITING_PREEMPTION = "AwaitingPreemption"
    AWAITING_NODE = "AwaitingNode"
    AUTOSCALER_BLOCKED = "AutoscalerBlocked"
    PLACEMENT_DROPPED = "PlacementDropped"
    SCHEDULER_DISAGREES = "SchedulerDisagrees"

    IMAGE_PULL = "ImagePull"
    CONTAINER_CONFIG = "ContainerConfig"
    VOLUME_MOUNT = "VolumeMount"
    NETWORK = "Network"
    INIT_CONTAINER = "InitContainer"
    NODE_MISSING = "NodeMissing"

    OOM_KILLED = "OOMKilled"
    NODE_OOM = "NodeOOM"
    JVM_OUT_OF_MEMORY = "JvmOutOfMemory"
    EVICTED_MEMORY = "EvictedMemory"
    EVICTED_STORAGE = "EvictedStorage"
    KUBELET_REJECTED = "KubeletRejected"
    PREEMPTED = "Preempted"
    SPOT_INTERRUPTED = "SpotInterrupted"
    NODE_DISRUPTED = "NodeDisrupted"
    NODE_LOST = "NodeLost"
    LIVENESS_KILL = "LivenessKill"
    NEVER_REGISTERED = "NeverRegistered"
    DELETED = "Deleted"
    KILLED = "Killed"
    ERROR = "Error"

    DRIVER_DEADLOCK = "DriverDeadlock"
    UNDETERMINED = "Undetermined"


class Cause(Struct, frozen=True, rename="camel"):
    code: Code
    summary: str
    """One or two sentences that name the culprit, with its numbers."""
    confidence: Confidence = "certain"
    evidence: tuple[str, ...] = ()
    may_clear: bool = False
    """Whether waiting may clear it."""


class Fact(Struct, frozen=True):
    """A labelled row of the report: `Requests  cpu 4, memory 18Gi`."""

    label: str
    text: str


def confidence_in(seen: Seen) -> Confidence:
    """A conclusion that rests on an absence is only as good as the read behind it."""
    return "certain" if seen is Seen.WHOLE else "likely" if seen is Seen.PRESUMED else "possible"


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """One answer, shared by all the pods that it holds for. A stage that has more to tell its fixes subclasses it."""

    stage: Stage
    headline: str
    """The answer in one line: `etl/exec-9 has been Pending for 14m: fragmentation.`"""
    causes: tuple[Cause, ...] = ()
    """The headline's cause first."""
    pods: tuple[Pod, ...] = ()
    gone: tuple[str, ...] = ()
    """`namespace/name` of the pods it holds for that have been deleted."""
    owner: str | None = None
    """`deployment/web`, `spark/nightly`."""
    application: Application | None = None
    """The Spark application that it is about."""
    subject: Pod | None = None
    """The pod that was judged: the first of `pods`, or one derived from a template, before admission."""
    wanted: int = 0
    """How many pods like `subject` have yet to start."""
    facts: tuple[Fact, ...] = ()
    notes: tuple[str, ...] = ()
    """Paragraphs that follow the facts."""
    gaps: tuple[Gap, ...] = ()
    forecast: Forecast | None = None
    """For a document of `-f`."""
