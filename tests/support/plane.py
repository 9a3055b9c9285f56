"""A real Kubernetes control plane on loopback: etcd, kube-apiserver, and on request the scheduler and controllers."""

import base64
import json
import os
import secrets
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from tests.support.etcd import Etcd
from tests.support.kube_api import ApiError, KubeApi
from tests.support.kube_scheduler import Scheduler, scheduler_command
from tests.support.processes import DEADLINE, Server, free_ports, retry_on_taken_port, wait_for
from tests.support.tools import DEFAULT_VERSION, tool

# Only admin has rights until a test grants some.
USERS = ("admin", "alice", "bob", "carol", "agent", "onlooker")
_HOLDS_ROOM = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"


class ControlPlane(KubeApi):
    """Use as a context manager. There is no kubelet: nodes and pods have the status that a test gives them."""

    def __init__(self, version=DEFAULT_VERSION, *, scheduler=True, without_admission=(), apiserver_flags=()):
        super().__init__(port=None)
        self.version = version
        self.directory = self.etcd = self.apiserver = self.scheduler = self.controllers = None
        self._wants_scheduler = scheduler
        self._scheduler_is_default = False
        self._unsynced = True
        self._without_admission = ("ServiceAccount", "TaintNodesByCondition", *without_admission)
        self._apiserver_flags = apiserver_flags
        self._tokens = {user: secrets.token_hex(16) for user in USERS}

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="control-plane-"))
        try:
            lines = [f"{self.token(u)},{u},{u}" + (",system:masters" if u == "admin" else "") for u in USERS]
            (self.directory / "tokens.csv").write_text("\n".join(lines) + "\n")
            self.etcd = retry_on_taken_port(lambda: Etcd(self.directory))
            retry_on_taken_port(self._start_apiserver_on_a_new_port)
            for name in ("default", "kube-system", "kube-public", "kube-node-lease"):
                wait_for(lambda name=name: self.get("Namespace", name), f"the namespace {name}")
            self.etcd.remember()
            if self._wants_scheduler:
                self.start_scheduler()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop_controllers()
        self.stop_scheduler()
        self.kill_apiserver()
        if self.etcd:
            self.etcd.server.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    # Processes

    def _start_apiserver_on_a_new_port(self):
        (self.port,) = free_ports(1)
        self.start_apiserver()

    def start_apiserver(self):
        """Start it, or start it again, on the same port and with the same data."""
        self.kill_apiserver()
        flags = {
            "etcd-servers": self.etcd.url,
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "secure-port": self.port,
            "endpoint-reconciler-type": "none",
            "cert-dir": self.ca_file.parent,
            "token-auth-file": self.directory / "tokens.csv",
            "authorization-mode": "RBAC",
            # The server makes its serving key before it reads these, so that key can sign tokens too.
            "service-account-key-file": self.key_file,
            "service-account-signing-key-file": self.key_file,
            "service-account-issuer": "https://127.0.0.1",
            "service-cluster-ip-range": "10.0.0.0/16",
            "disable-admission-plugins": ",".join(self._without_admission),
            "feature-gates": "WatchList=false",
            "enable-priority-and-fairness": "false",
        }
        command = [tool("kube-apiserver", self.version), *(f"--{k}={v}" for k, v in flags.items())]
        self.apiserver = Server([*command, *self._apiserver_flags], self.directory / "apiserver.log")
        self.apiserver.wait_for(self._is_ready)

    def _is_ready(self):
        try:
            return self.api("GET", "/readyz") == "ok"
        except ApiError:
            return False

    def kill_apiserver(self):
        if self.apiserver:
            self.apiserver.stop()
            self.apiserver = None
            # Its watches now back off for up to half a minute, so the next reset starts a new one.
            self._scheduler_is_default = False

    def start_scheduler(self, config=None, *, may_bind=True, verbosity=3):
        """Replace the scheduler. With `verbosity=10`, `plane.scheduler.records()` holds every plugin's score."""
        self.stop_scheduler()
        if not may_bind:
            self.grant("onlooker", ["*"])
            self.grant("onlooker", ["pods/status", "events"], verbs=("patch", "create", "update"))
        kubeconfig = self.kubeconfig("admin" if may_bind else "onlooker")
        command = scheduler_command(self.version, self.directory, kubeconfig, config)
        self.scheduler = Scheduler(command, self.directory / "scheduler.log", verbosity)
        self._scheduler_is_default = config is None and may_bind and verbosity == 3
        self._unsynced = True

    def stop_scheduler(self):
        if self.scheduler:
            self.scheduler.stop()
            self.scheduler = None

    def start_controllers(self, *names):
        """Run only these, such as "resourcequota", "deployment", "replicaset", "job", "daemonset", "statefulset"."""
        self.stop_controllers()
        command = [tool("kube-controller-manager", self.version), f"--kubeconfig={self.kubeconfig()}"]
        command += [f"--controllers={','.join(names)}", "--leader-elect=false", "--secure-port=0"]
        command += ["--kube-api-qps=1000", "--kube-api-burst=1000"]
        self.controllers = Server(command, self.directory / "controllers.log")

    def stop_controllers(self):
        if self.controllers:
            self.controllers.stop()
            self.controllers = None

    def reset(self):
        """Back to an empty cluster with no controllers and, if there was one at first, the default scheduler."""
        self.stop_controllers()
        if not self.apiserver:
            self.start_apiserver()
        if not (self._wants_scheduler and self._scheduler_is_default):
            self.stop_scheduler()
        removed = self.etcd.restore()
        if any("customresourcedefinitions/" in key for key in removed):
            self._resources.clear()
            wait_for(lambda: not self.items("CustomResourceDefinition", resource_version="0"), "CRDs to go")
        # A pod that waits for its volumes keeps its room in the scheduler's cache for a while after it is deleted.
        if any("/persistentvolumeclaims/" in key for key in removed):
            self.stop_scheduler()
        if self.scheduler and removed:
            self.sync_scheduler()
            # Events are written late.
            self.etcd.restore()
        if self._wants_scheduler and not self.scheduler:
            self.start_scheduler()

    # Objects

    def create(self, *wanted):
        """Create objects in order, and return them as stored (one object if one was given).

        The scheduler is given time to see the nodes and bound pods before a pod that it must place is created.
        """
        created = []
        for each in wanted:
            is_pod = each["kind"] == "Pod"
            unbound = is_pod and not each["spec"].get("nodeName")
            if self._unsynced and (unbound or "template" in each.get("spec", ())):
                self.sync_scheduler()
            admits = is_pod and "Priority" not in self._without_admission
            created.append(self.create_one(self.with_classes(each) if admits else each))
            self._unsynced |= not unbound
        return created[0] if len(created) == 1 else created

    def sync_scheduler(self):
        """Wait until the scheduler's cache holds exactly the nodes and bound pods that the API server does."""

        def caught_up():
            stored = self.items("Node") + self.items("Pod", field_selector=_HOLDS_ROOM)
            return self.scheduler.cached() == {(o["metadata"].get("namespace"), o["metadata"]["name"]) for o in stored}

        if self.scheduler:
            self.scheduler.wait_for(caught_up, "the cache")
            self._unsynced = False

    wait_for = staticmethod(wait_for)

    def verdict(self, pod, namespace="default", *, containing=""):
        """Wait until the scheduler has bound or refused a pod (a name or an object), and return the pod.

        With `containing`, wait for a refusal whose message holds that text.
        """
        path = self.path("Pod", pod, namespace) if isinstance(pod, str) else self.path(pod)

        def decided():
            found = self._get(path)
            if not found:
                return None
            message = scheduler_message(found)
            return found if (message and containing in message) or (node_of(found) and not containing) else None

        return wait_for(decided, f"the scheduler's verdict on {path}")

    # Clients

    @property
    def url(self):
        return f"https://127.0.0.1:{self.port}"

    @property
    def ca_file(self):
        return self.directory / "certs" / "apiserver.crt"

    @property
    def key_file(self):
        return self.directory / "certs" / "apiserver.key"

    def token(self, user):
        return self._tokens[user]

    def kubeconfig_data(self, user="admin", namespace="default", *, server=None):
        authority = base64.b64encode(self.ca_file.read_bytes()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": self.token(user)}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user, "namespace": namespace}}],
        }

    def kubeconfig(self, user="admin", namespace="default"):
        path = self.directory / f"kubeconfig-{user}-{namespace}"
        if not path.exists():
            path.write_text(json.dumps(self.kubeconfig_data(user, namespace)))
        return path

    def environment(self, user="admin"):
        """For a child that should find kubectl, the plugin and this cluster, and nothing of the developer's own."""
        paths = [sysconfig.get_path("scripts"), str(tool("kubectl", self.version).parent), os.environ.get("PATH", "")]
        inherited = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("KUBE", "EXPLAIN_SCHED_PROMETHEUS", "COLUMNS"))
        }
        return inherited | {
            "PATH": os.pathsep.join(paths),
            "HOME": str(self.directory),
            "KUBECONFIG": str(self.kubeconfig(user)),
            "NO_PROXY": "127.0.0.1,localhost",
            "no_proxy": "127.0.0.1,localhost",
        }

    def kubectl(self, *args, user="admin", stdin=None, env=None, check=False):
        """Run the real kubectl, and return the CompletedProcess with text output."""
        result = subprocess.run(
            [tool("kubectl", self.version), *map(str, args)],
            env=self.environment(user) | (env or {}),
            input=stdin or "",
            capture_output=True,
            text=True,
            timeout=DEADLINE,
            check=False,
        )
        assert not (check and result.returncode), f"kubectl {args} exited {result.returncode}:\n{result.stderr}"
        return result

    def explain(self, *args, **options):
        return self.kubectl("explain-scheduling", *args, **options)

    def explain_json(self, *args, **options):
        return json.loads(self.explain(*args, "-o", "json", check=True, **options).stdout)


def node_of(pod):
    return pod["spec"].get("nodeName")


def scheduler_message(pod):
    """The message of the pod's PodScheduled=False condition, or None."""
    conditions = pod.get("status", {}).get("conditions", ())
    return next((c.get("message") for c in conditions if (c["type"], c["status"]) == ("PodScheduled", "False")), None)
