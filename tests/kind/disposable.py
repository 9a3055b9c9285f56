"""A cluster that may be changed at will, reached only through kubectl and helm, and only by the file that was named."""

import json
import os
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from tests.packaging.installed import run
from tests.support.plane import node_of, scheduler_message
from tests.support.processes import wait_for
from tests.support.tools import tool


@dataclass
class Disposable:
    kubeconfig: Path
    namespace: str = "default"

    def run(self, *command, stdin=""):
        """Nothing that could name another cluster is inherited: KUBECONFIG, HELM_KUBECONTEXT and the like."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("KUBE", "HELM_"))}
        paths = (sysconfig.get_path("scripts"), str(tool("kubectl").parent), os.environ["PATH"])
        own = {"KUBECONFIG": str(self.kubeconfig), "PATH": os.pathsep.join(paths)}
        return run(*command, env=inherited | own, input=stdin, timeout=600)

    def kubectl(self, verb, *arguments, stdin=""):
        return self.run(tool("kubectl"), verb, *arguments, f"--namespace={self.namespace}", stdin=stdin)

    def helm(self, *arguments):
        return self.run(tool("helm"), *arguments, f"--namespace={self.namespace}")

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json"))

    def create(self, *objects):
        here = [{**each, "metadata": each["metadata"] | {"namespace": self.namespace}} for each in objects]
        self.kubectl("create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": here}))

    def workers(self):
        nodes = self.get("nodes")["items"]
        return [each["metadata"]["name"] for each in nodes if not each["spec"].get("taints")]

    def wait_until_bound(self, name):
        return wait_for(lambda: node_of(self.get("pod", name)), f"a node for {name}")

    def wait_until_refused(self, name):
        return wait_for(lambda: scheduler_message(self.get("pod", name)), f"the scheduler to refuse {name}")

    def explain(self, *arguments):
        """The one explanation, besides those of pods that are starting or running."""
        report = json.loads(self.kubectl("explain-scheduling", *arguments, "-o", "json"))
        (only,) = (each for each in report["explanations"] if each["stage"] not in ("Starting", "Running"))
        return only
