"""Blockers in device claims."""

from dataclasses import dataclass
from typing import Literal

from kubectl_explain_sched.model.devices import ResourceClaim
from kubectl_explain_sched.scheduler.blockers.base import Blocker, Terms, worded


@dataclass(frozen=True)
class DeviceClaimUnusable(Blocker):
    """`not-created` is a claim from a template, under its name in the pod's spec."""

    claim: str
    why: Literal["missing", "not-created", "deleting", "not-owner", "class-missing"]
    device_class: str = ""
    reason: str = worded()

    plugin = "DynamicResources"

    @property
    def queued(self) -> bool:
        """Without its claims the pod stays out of the queue, and the scheduler records nothing on it."""
        return self.why == "class-missing"


@dataclass(frozen=True)
class DevicesElsewhere(Blocker):
    """The claim is allocated already, to devices that this node cannot reach."""

    claim: ResourceClaim
    terms: Terms

    plugin = "DynamicResources"
    reason = "resourceclaim not available on the node"
