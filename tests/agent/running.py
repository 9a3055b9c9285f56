"""The agent as a process, with the arguments and the service account that the chart gives it."""

import http.client
import json
import os
import signal
import sysconfig
import tempfile
import time
from contextlib import closing
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.agent import chart
from tests.support.processes import DEADLINE, Server

PROGRAM = Path(sysconfig.get_path("scripts")) / "explain-sched-agent"
ACCOUNT = f"system:serviceaccount:{chart.NAMESPACE}:{chart.NAME}"


class Metrics(dict):
    """Values by (name without its prefix, labels)."""

    def __init__(self, text):
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        super().__init__(
            {(s.name.removeprefix("explain_sched_"), frozenset(s.labels.items())): s.value for s in samples}
        )

    def series(self, name, /, **labels):
        """The labels and the value of each series that has these labels."""
        return [(dict(have), value) for (own, have), value in self.items() if own == name and have >= labels.items()]

    def value(self, name, /, **labels):
        found = self.series(name, **labels)
        assert len(found) <= 1, found
        return found[0][1] if found else None

    def total(self, name, /, **labels):
        return sum(value for _, value in self.series(name, **labels))


def install(plane, **values):
    """Create the chart's RBAC, and return the container's arguments."""
    objects = chart.rendered(**values)
    for each in objects:
        if each["kind"] in ("Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding"):
            plane.ensure(each)
    plane.wait_for(lambda: plane.may(ACCOUNT, "watch", "pods"), "the agent's rights")
    return chart.container_in(objects)["args"]


def token_of(plane):
    path = plane.path("ServiceAccount", chart.NAME, chart.NAMESPACE)
    return plane.api("POST", f"{path}/token", {"spec": {}})["status"]["token"]


class RunningAgent:
    """Use as a context manager, which waits until it is ready unless told not to."""

    def __init__(self, plane, *, ready=True, server=None, **values):
        arguments = install(plane, **{"interval": 0.2} | values)
        self._folder = tempfile.TemporaryDirectory(prefix="agent-")
        folder = Path(self._folder.name)
        self.token_file = folder / "token"
        self.token_file.write_text(token_of(plane))
        config = plane.kubeconfig_data(server=server)
        config["users"][0]["user"] = {"tokenFile": str(self.token_file)}
        (folder / "kubeconfig").write_text(json.dumps(config))
        arguments = [each for each in arguments if not each.startswith("--listen")]
        self._command = [PROGRAM, *arguments, "--listen=127.0.0.1:0", f"--kubeconfig={folder / 'kubeconfig'}"]
        self._ready = ready

    def __enter__(self):
        self.process = Server(self._command, Path(self._folder.name) / "agent.log")
        try:
            self.port = self.wait_for(lambda: self.logged("started"))[0]["port"]
            self.address = f"127.0.0.1:{self.port}"
            if self._ready:
                self.wait_until_ready()
        except BaseException:
            self.__exit__(BaseException)
            raise
        return self

    def __exit__(self, failure, *_):
        self.process.stop()
        text = self.process.log.read_text()
        self._folder.cleanup()
        print(text)
        assert failure or '"level": "error"' not in text

    def wait_for(self, check, what="a condition"):
        return self.process.wait_for(check, what)

    def wait_until_ready(self):
        self.wait_for(lambda: self.get("/readyz")[0] == 200, "readiness")

    def get(self, path):
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=DEADLINE)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metrics(self):
        return Metrics(self.get("/metrics")[1])

    def until(self, test):
        """The first metrics that pass the test."""
        return self.wait_for(lambda: test(metrics := self.metrics()) and metrics, "the metrics")

    def until_value(self, expected, name, /, **labels):
        return self.until(lambda metrics: metrics.value(name, **labels) == expected)

    def logged(self, message):
        """Every whole line must be JSON."""
        lines = map(json.loads, self.process.log.read_text().split("\n")[:-1])
        return [line for line in lines if line["message"] == message]

    def terminate(self):
        """Send SIGTERM, and return the exit status."""
        os.kill(self.process.pid, signal.SIGTERM)
        return os.waitstatus_to_exitcode(os.waitpid(self.process.pid, 0)[1])


def stamp(seconds_ago=0):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - seconds_ago))


def oom_kill(plane, pod):
    """As a kubelet reports it."""
    own = pod["spec"]["containers"][0]
    end = {"exitCode": 137, "reason": "OOMKilled", "startedAt": stamp(300), "finishedAt": stamp()}
    status = {"name": own["name"], "image": own["image"], "imageID": "", "ready": False, "restartCount": 0}
    return plane.patch(pod, status={"phase": "Failed", "containerStatuses": [status | {"state": {"terminated": end}}]})


def events(plane, reason):
    return plane.items("Event", field_selector=f"reason={reason}")
