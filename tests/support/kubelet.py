"""A real kubelet and containerd, in namespaces and cgroups of their own, with nothing but a loopback network.

`isolated` runs a module there. That module starts a ControlPlane and a Kubelet, and prints its results as JSON.
"""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.support.processes import Server, wait_for
from tests.support.tools import tool

NODE = "127.0.0.1"
IMAGE = "localhost/busybox:1"
PROGRAMS = ("containerd", "ctr", "runc", "busybox", "ip", "unshare")
CNI = Path("/usr/lib/cni")

_ROOT = Path(__file__).parents[2]
_CGROUPS = Path("/sys/fs/cgroup")
_MOST_MEMORY = 5 * 2**30
_INSIDE = "EXPLAIN_SCHED_ISOLATED"
# The kubelet would change these for the whole machine. Shown the values that it wants, it leaves them alone.
_SYSCTLS = {"vm/overcommit_memory": 1, "kernel/panic": 10, "kernel/panic_on_oops": 1}


def unsuitable_machine():
    if sys.platform != "linux" or os.geteuid() != 0:
        return "a real kubelet needs root on Linux"
    if not (_CGROUPS / "memory").is_dir():
        return "the real kubelet's sandbox is built for cgroup v1"
    return None


def missing_programs():
    return [name for name in PROGRAMS if not shutil.which(name)] + ([] if (CNI / "loopback").exists() else [str(CNI)])


def _hierarchies():
    """The controllers of each cgroup v1 hierarchy, and this process's cgroup in it."""
    entries = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {controllers: path for _, controllers, path in entries if controllers}


def _mount_point(controllers):
    return _CGROUPS / controllers.removeprefix("name=")


def _remove_cgroup(root):
    def removed():
        try:
            for directory, _, _ in os.walk(root, topdown=False):
                Path(directory).rmdir()
        except OSError:
            return False
        return True

    wait_for(removed, f"the removal of {root}")


def isolated(module, timeout=1200):
    """The JSON that `python -m module` prints last. Every process ends with the namespace's first."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kubelet-")))
        joins = []
        for controllers, path in _hierarchies().items():
            child = _mount_point(controllers) / path.lstrip("/") / directory.name
            child.mkdir()
            stack.callback(_remove_cgroup, child)
            for inherited in ("cpuset.cpus", "cpuset.mems") if "cpuset" in controllers else ():
                (child / inherited).write_text((child.parent / inherited).read_text())
            if controllers == "memory":
                (child / "memory.limit_in_bytes").write_text(str(_MOST_MEMORY))
            joins.append(str(child / "cgroup.procs"))
        join = 'while [ "$1" != -- ]; do echo $$ > "$1" || exit 1; shift; done; shift; exec "$@"'
        unshare = ["unshare", "--net", "--mount", "--cgroup", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc"]
        command = ["sh", "-c", join, "sh", *joins, "--", *unshare, sys.executable, "-m", module]
        environment = os.environ | {_INSIDE: str(directory), "TMPDIR": str(directory), "PYTHONPATH": str(_ROOT)}
        process = Server(command, directory / "output.log", environment)
        stack.callback(process.stop)
        wait_for(lambda: not process.running, module, timeout)
        output = process.log.read_text(errors="replace")
        last = output.strip().rpartition("\n")[2]
        assert last.startswith("{"), output[-6000:]
        return json.loads(last)


def _run(*command):
    subprocess.run(list(map(str, command)), check=True)


def enter():
    """Make the fresh namespaces fit for a kubelet, and return the directory for its files."""
    assert os.getpid() == 1 and _INSIDE in os.environ, "only `isolated` may run this"
    directory = Path(os.environ[_INSIDE])
    _run("ip", "link", "set", "lo", "up")
    _run("busybox", "hostname", "localhost")
    hierarchies = _hierarchies()
    _run("umount", "--recursive", "--lazy", _CGROUPS)
    _run("mount", "-t", "tmpfs", "tmpfs", _CGROUPS)
    for controllers in hierarchies:
        _mount_point(controllers).mkdir()
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        _run("mount", "-t", "cgroup", "-o", options, "cgroup", _mount_point(controllers))
    for covered in ("/run", "/var/lib", "/var/log"):
        private = directory / covered.strip("/").replace("/", "-")
        private.mkdir()
        _run("mount", "--bind", private, covered)
    for name, value in _SYSCTLS.items():
        shown = directory / name.replace("/", ".")
        shown.write_text(f"{value}\n")
        _run("mount", "--bind", shown, f"/proc/sys/{name}")
    return directory


def _tar(files, links=()):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
        for name, target in dict(links).items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return packed.getvalue()


class Kubelet:
    """The node `NODE` of a ControlPlane. Its pods must use the host's network."""

    def __init__(self, plane, directory):
        self.plane, self.directory, self.server = plane, directory, None
        networks = directory / "cni"
        networks.mkdir()
        loopback = {"cniVersion": "0.4.0", "name": "lo", "plugins": [{"type": "loopback"}]}
        (networks / "lo.conflist").write_text(json.dumps(loopback))
        (directory / "containerd.toml").write_text(
            'version = 2\ndisabled_plugins = ["io.containerd.internal.v1.opt"]\n'
            f'[plugins."io.containerd.grpc.v1.cri"]\nsandbox_image = "{IMAGE}"\nrestrict_oom_score_adj = true\n'
            'disable_apparmor = true\n[plugins."io.containerd.grpc.v1.cri".containerd]\nsnapshotter = "native"\n'
            f'[plugins."io.containerd.grpc.v1.cri".cni]\nbin_dir = "{CNI}"\nconf_dir = "{networks}"\n'
        )
        self.containerd = Server(
            ["containerd", "--config", directory / "containerd.toml"], directory / "containerd.log"
        )
        self.containerd.wait_for(lambda: "successfully booted" in self.containerd.log.read_text())
        self.add_image(IMAGE, ["/bin/sleep", "86400"])
        self.start("100Mi")

    def add_image(self, name, entrypoint, files=None):
        """Busybox, with the links by which programs mounted from the host's /usr find their libraries."""
        links = {f"bin/{applet}": "busybox" for applet in ("sh", "sleep", "dd")} | {
            "lib": "usr/lib",
            "lib64": "usr/lib64",
        }
        layer = _tar({"bin/busybox": Path(shutil.which("busybox")).read_bytes(), **(files or {})}, links)
        config = {
            "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine],
            "os": "linux",
            "config": {"Entrypoint": entrypoint, "Env": ["PATH=/usr/local/bin:/usr/bin:/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
        }
        manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
        documents = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
        archive = self.directory / "image.tar"
        archive.write_bytes(_tar({"layer.tar": layer, **documents}))
        _run("ctr", "-n", "k8s.io", "images", "import", "--snapshotter", "native", archive)

    def start(self, least_available):
        """Start it, or start it again, to evict pods when less memory than this is available."""
        if self.server:
            self.server.stop()
        config = {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            "address": NODE,
            "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
            "volumePluginDir": str(self.directory / "volume-plugins"),
            "cgroupDriver": "cgroupfs",
            "protectKernelDefaults": True,
            "failSwapOn": False,
            "oomScoreAdj": 0,
            "maxOpenFiles": 20000,
            "makeIPTablesUtilChains": False,
            "resolvConf": "",
            "imageGCHighThresholdPercent": 100,
            "evictionHard": {"memory.available": least_available},
            "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
            "authorization": {"mode": "AlwaysAllow"},
        }
        (self.directory / "kubelet.json").write_text(json.dumps(config))
        program = tool("kube-apiserver", self.plane.version).with_name("kubelet")
        options = [f"--config={self.directory / 'kubelet.json'}", f"--kubeconfig={self.plane.kubeconfig()}"]
        self.server = Server([program, *options, f"--hostname-override={NODE}"], self.directory / "kubelet.log")
        self.server.wait_for(self._is_ready)

    def _is_ready(self):
        conditions = (self.plane.get("Node", NODE) or {}).get("status", {}).get("conditions", [])
        return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
