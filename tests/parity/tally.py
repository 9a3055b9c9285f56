"""How often the real scheduler gave each reason and each score. Agreement on what never happened shows nothing."""

import re
from collections import Counter

from tests.parity.dice import GPU, HUGE_PAGES

# `*` stands for a name. Left out: NodeName, which no pod in the queue can fail, and what needs the device allocator.
REASONS = (
    "node(s) were unschedulable",
    "node(s) had untolerated taint {*}",
    "node(s) had untolerated taint(s)",
    "node(s) didn't match Pod's node affinity/selector",
    "node(s) didn't match scheduler-enforced node affinity",
    "node(s) didn't satisfy plugin(s) [NodeAffinity]",
    "node(s) didn't satisfy plugin(s) [NodeAffinity VolumeBinding] simultaneously",
    "nodeinfo not found for node name *",
    "node(s) didn't have free ports for the requested pod ports",
    "Too many pods",
    *(f"Insufficient {resource}" for resource in ("cpu", "memory", "ephemeral-storage", GPU, HUGE_PAGES)),
    "node(s) had no available disk",
    "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode",
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod",
    "node(s) exceed max volume count",
    "node(s) had volume node affinity conflict",
    "node(s) didn't match PersistentVolume's node affinity",
    "node(s) didn't find available persistent volumes to bind",
    "node(s) did not have enough free storage",
    "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)",
    "node(s) had no available volume zone",
    "node(s) didn't match pod topology spread constraints",
    "node(s) didn't match pod topology spread constraints (missing required label)",
    "node(s) didn't match pod affinity rules",
    "node(s) didn't match pod anti-affinity rules",
    "node(s) didn't satisfy existing pods anti-affinity rules",
    "resourceclaim not available on the node",
    "pod affinity terms conflict",
    "persistentvolumeclaim * not found",
    "pod has unbound immediate PersistentVolumeClaims",
    "persistentvolumeclaim * is being deleted",
    "persistentvolumeclaim * bound to non-existent persistentvolume *",
    "waiting for ephemeral volume controller to create the persistentvolumeclaim *",
    "PVC * was not created for pod * (pod is not owner)",
    "persistentvolume * not found",
    "request *: device class * does not exist",
    "Preemption is not helpful for scheduling",
    "No preemption victims found for incoming pod",
    "not eligible due to preemptionPolicy=Never",
    "not eligible due to a terminating pod on the nominated node",
    "no new claims to deallocate",
    "still not schedulable",
    "deallocation of ResourceClaim completed",
)
SCORERS = (
    "TaintToleration",
    "NodeAffinity",
    "NodeResourcesFit",
    "NodeResourcesBalancedAllocation",
    "ImageLocality",
    "PodTopologySpread",
    "InterPodAffinity",
)
_PATTERNS = {reason: re.compile(re.escape(reason).replace(r"\*", "[^,]+?") + "(?:[.,]|$)") for reason in REASONS}


def _outcomes(answer):
    return {
        "a node fits": answer.chosen,
        "the nominated node fits": answer.chosen and answer.chosen == answer.pod["status"].get("nominatedNodeName"),
        "never queued": not answer.chosen and not answer.message,
        "preemption succeeds": answer.preempts_on,
        "preemption chooses among nodes": len(answer.victims) > 1,
        "preemption takes several victims": len(answer.victims.get(answer.preempts_on, ())) > 1,
    }


class Tally:
    """Counts probes. A score plugin counts only where it told two nodes apart."""

    def __init__(self):
        self.probes = 0
        self.counts = Counter()

    def add(self, answer):
        self.probes += 1
        seen = {reason: pattern.search(answer.message or "") for reason, pattern in _PATTERNS.items()}
        for plugin in SCORERS:
            seen[f"score: {plugin}"] = len({scores.get(plugin) for scores in answer.scores.values()}) > 1
        self.counts.update({what: int(bool(happened)) for what, happened in (seen | _outcomes(answer)).items()})

    @property
    def never(self):
        return [what for what, count in self.counts.items() if not count]

    def __str__(self):
        return "\n".join(f"{count:6}  {what}" for what, count in self.counts.items())
