"""What the real kube-scheduler does with each probe of a scenario.

A new scheduler starts after each cluster is complete, and lists it from an API server that has no watch cache, so it
cannot be behind. Probes go in one at a time, each deleted before the next, and the write trap changes nothing.
"""

import json
import queue
import re
from collections import defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from tests.parity.random_pods import PARKING_SCHEDULER
from tests.parity.write_trap import REFUSED, WriteTrap
from tests.support import objects as o
from tests.support.kube_scheduler import scheduler_command
from tests.support.plane import ControlPlane
from tests.support.processes import Server

# Level 10 everywhere would also dump every request's body.
_LOGGING = "--vmodule=schedule_one=10,default_preemption=5"
_RECORD = re.compile(r'\] "([^"]+)"(.*)')
_FIELD = re.compile(r' (\w+)=(?:"((?:[^"\\]|\\.)*)"|(\S+))')
_ATTEMPT = "Attempting to schedule pod"


@dataclass
class Answer:
    pod: dict
    """The probe as the API server serves it."""
    message: str | None = None
    """None if a node fits, or if the pod never entered the queue."""
    chosen: str | None = None
    scores: dict[str, dict[str, int]] = field(default_factory=dict)
    """Weighted, by node and plugin. Empty if there was nothing to choose between."""
    victims: dict[str, set[str]] = field(default_factory=dict)
    """On every node where preemption would work, as namespace/name."""
    preempts_on: str | None = None

    @property
    def feasible(self):
        return sorted(self.scores or filter(None, [self.chosen]))


@contextmanager
def oracle_for(version):
    # Without the first two, a pod can state its own priority and overhead.
    admission = ("Priority", "RuntimeClass", "LimitRanger", "ResourceQuota")
    plane = ControlPlane(version, scheduler=False, without_admission=admission, apiserver_flags=["--watch-cache=false"])
    with plane, WriteTrap(plane) as trap:
        yield Oracle(plane, trap)


class Oracle:
    def __init__(self, plane, trap):
        self._plane, self._trap = plane, trap
        self.version = plane.version
        self._kubeconfig = plane.directory / "kubeconfig-trapped"
        self._kubeconfig.write_text(json.dumps(plane.kubeconfig_data(server=trap.url)))
        self._scheduler = None
        self._markers = 0

    def ask(self, scenario):
        """The cluster's objects as the API server serves them, and an Answer for each probe."""
        plane = self._plane
        plane.reset()
        for each in scenario.objects:
            plane.create_one(each)
        served = [item for kind in sorted({each["kind"] for each in scenario.objects}) for item in plane.items(kind)]
        config = {
            "profiles": [scenario.profile, {"schedulerName": PARKING_SCHEDULER}],
            "podInitialBackoffSeconds": 3600,
            "podMaxBackoffSeconds": 3600,
        }
        command = scheduler_command(self.version, plane.directory, self._kubeconfig, config)
        self._scheduler = Server([*command, _LOGGING], plane.directory / "scheduler.log")
        self._trap.status_patches = queue.SimpleQueue()
        try:
            self._drain()
            return served, [self._answer(probe) for probe in scenario.probes]
        finally:
            self._scheduler.stop()

    def _drain(self):
        """Wait until all that is queued has been tried: a pod of the lowest priority comes out last."""
        self._markers += 1
        parked = {"scheduler_name": PARKING_SCHEDULER, "node_selector": {"parked": "forever"}}
        marker = self._plane.create_one(o.pod(f"marker-{self._markers}", priority=-(2**31), **parked))
        patches = self._patches_until(marker["metadata"]["name"])
        self._plane.delete(marker)
        return patches

    def _patches_until(self, name):
        """The first status patch of each pod. It is the last thing that the scheduler does in a failed attempt."""
        patches = {}

        def arrived():
            with suppress(queue.Empty):
                while name not in patches:
                    patches.setdefault(*self._trap.status_patches.get(timeout=1))
            return name in patches

        self._scheduler.wait_for(arrived, f"the verdict on {name}")
        return patches

    def _submit(self, probe):
        if "nominatedNodeName" not in probe["status"]:
            return self._plane.create_one(probe)
        # A status can only be set after creation, so a gate holds the pod back until then.
        gated = {**probe, "spec": {**probe["spec"], "schedulingGates": [{"name": "example.com/wait"}]}}
        return self._plane.patch(self._plane.create_one(gated), spec={"schedulingGates": None})

    def _answer(self, probe):
        name = probe["metadata"]["name"]
        self._trap.probe_name = name
        answer = Answer(self._submit(probe))
        key = f"{answer.pod['metadata']['namespace']}/{name}"
        # A pod whose device claim is missing is never tried, and that shows only once a later pod has been.
        may_be_held = "resourceClaims" in probe["spec"]
        patches = self._drain() if may_be_held else self._patches_until(name)
        lines = self._scheduler.new_lines()
        if name not in patches and any(_ATTEMPT in line and f'"{key}"' in line for line in lines):
            patches = self._patches_until(name)
            lines += self._scheduler.new_lines()
        self._plane.delete(answer.pod)
        if name in patches:
            _read_log(answer, key, lines)
            _read_patch(answer, patches[name])
        return answer


def _read_log(answer, key, lines):
    """Only the first attempt counts. Attempts run one at a time, but binding goes on beside later ones."""
    scores, victims = defaultdict(dict), defaultdict(set)
    attempts, current = 0, False
    for record in filter(None, map(_RECORD.search, lines)):
        values = {name: quoted or bare for name, quoted, bare in _FIELD.findall(record[2])}
        ours = values.get("pod") == key
        if record[1] == _ATTEMPT:
            attempts += ours
            current = ours and attempts == 1
        elif current and record[1] == "Plugin scored node for pod":
            scores[values["node"]][values["plugin"]] = int(values["score"])
        elif current and record[1] == "Pod is a potential preemption victim on node":
            victims[values["node"]].add(values["pod"])
        elif ours and REFUSED in record[2] and "node" in values:
            answer.chosen = answer.chosen or values["node"]
    assert attempts, f"the log shows no attempt to schedule {key}"
    answer.scores, answer.victims = dict(scores), dict(victims)


def _read_patch(answer, status):
    (message,) = (each["message"] for each in status["conditions"] if each["type"] == "PodScheduled")
    if REFUSED in message:
        assert answer.chosen, f"the log names no node for: {message}"
        return
    answer.message, answer.chosen = message, None
    if answer.victims:
        # A patch holds only what changes.
        answer.preempts_on = (answer.pod["status"] | status)["nominatedNodeName"]
