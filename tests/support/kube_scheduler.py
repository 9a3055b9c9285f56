"""A real kube-scheduler, and what its log says about the state of its cache."""

import json
from pathlib import Path

import ryaml

from tests.support.processes import Server
from tests.support.tools import tool


def scheduler_command(version, directory, kubeconfig, config=None):
    """`config` is a KubeSchedulerConfiguration, whole or in part, as a dict or a file."""
    if isinstance(config, str | Path):
        config = ryaml.loads(Path(config).read_text())
    whole = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        **(config or {}),
        "clientConnection": {"kubeconfig": str(kubeconfig), "qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": False},
    }
    path = directory / "scheduler-config.json"
    path.write_text(json.dumps(whole))
    return [tool("kube-scheduler", version), f"--config={path}", "--secure-port=0"]


class Scheduler(Server):
    def __init__(self, command, log, verbosity):
        # Level 3 is where the scheduler logs what enters and leaves its cache.
        super().__init__([*command, f"-v={max(verbosity, 3)}", "--logging-format=json"], log)
        self._records = []
        self._cached = set()

    def records(self):
        """Everything logged so far, as dicts with `msg` and the message's own fields."""
        for line in self.new_lines():
            if line.startswith("{"):
                self._note(json.loads(line))
        return self._records

    def _note(self, record):
        self._records.append(record)
        verb, _, subject = record.get("msg", "").partition(" event for ")
        if subject in ("node", "scheduled pod") and verb in ("Add", "Delete"):
            reference = record[subject.split()[-1]]
            key = (reference.get("namespace"), reference["name"])
            (self._cached.add if verb == "Add" else self._cached.discard)(key)

    def cached(self):
        """The (namespace, name) of each node and bound pod that the scheduler knows."""
        self.records()
        return self._cached
