"""The real programs that tests run, installed from conda-forge into a per-user cache on first use.

python -m tests.support.tools                    # what `make test` needs
python -m tests.support.tools --all-versions     # and every Kubernetes release that `make parity` runs
python -m tests.support.tools --path kubectl     # print where one program is
"""

import argparse
import asyncio
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

DEFAULT_VERSION = "1.34.3"
VERSIONS = ("1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.0", "1.34.3")
CACHE_VARIABLE = "EXPLAIN_SCHED_TOOLS"
CHANNEL = "conda-forge"

PACKAGES = {
    "etcd": "etcd",
    "kube-apiserver": "kubernetes-server",
    "kube-scheduler": "kubernetes-server",
    "kube-controller-manager": "kubernetes-server",
    "kubectl": "kubernetes-client",
    "prometheus": "prometheus",
    "helm": "kubernetes-helm",
    "actionlint": "actionlint",
}
_VERSIONED = {"kubernetes-server", "kubernetes-client"}


class ToolError(RuntimeError):
    """A program could not be installed."""


def cache_dir():
    if chosen := os.environ.get(CACHE_VARIABLE):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubectl-explain-sched" / "tools"


# Fixed at import, so that a test which moves HOME does not install everything again.
CACHE = cache_dir()


def tool(program, version=DEFAULT_VERSION):
    """The path of a program, installed if need be. `version` is the Kubernetes release; other programs ignore it."""
    package = PACKAGES[program]
    spec = f"{package}=={version}" if package in _VERSIONED else package
    prefix = CACHE / spec.replace("==", "-")
    # Conda packages may embed their prefix, so they cannot be renamed into place. The marker, written last, is what
    # makes an install count; without it the directory is a leftover and is built again.
    marker = prefix / ".complete"
    if not marker.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / f"{prefix.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not marker.exists():
                _install(spec, prefix, [name for name, owner in PACKAGES.items() if owner == package])
                marker.touch()
    return prefix / "bin" / program


def _install(spec, prefix, programs):
    shutil.rmtree(prefix, ignore_errors=True)
    print(f"Installing {spec} into {prefix}", file=sys.stderr, flush=True)
    done = prefix / ".linked"
    if micromamba := shutil.which("micromamba"):
        command = [micromamba, "create", "--yes", "--quiet", "--root-prefix", CACHE / "mamba", "--prefix", prefix]
        command += ["--override-channels", "--channel", CHANNEL, spec]
    else:
        command = [sys.executable, __file__, "--rattler", spec, prefix]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    # py-rattler can abort at interpreter exit after a good install, so its child leaves a file instead.
    succeeded = result.returncode == 0 or done.exists()
    if not succeeded or not all((prefix / "bin" / name).exists() for name in programs):
        raise ToolError(f"could not install {spec} from {CHANNEL}:\n{(result.stdout + result.stderr)[-2000:]}")


async def _install_with_rattler(spec, prefix):
    import rattler

    gateway = rattler.Gateway(cache_dir=CACHE / "rattler" / "repodata")
    records = await rattler.solve([CHANNEL], [spec], gateway=gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, cache_dir=CACHE / "rattler" / "pkgs", show_progress=False)
    (Path(prefix) / ".linked").touch()


def promtool():
    """conda-forge's Prometheus comes without it. It is taken from PATH, else unpacked from the system's apt sources."""
    if found := shutil.which("promtool"):
        return Path(found)
    path = CACHE / "promtool" / "promtool"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with (CACHE / "promtool.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # Newer releases of Debian and Ubuntu give it a package of its own.
            if not (path.exists() or any(_unpack_deb(package, path) for package in ("promtool", "prometheus"))):
                raise ToolError("promtool is not on PATH, and apt-get could not download it: try `apt-get update`")
    return path


def _unpack_deb(package, path):
    """Needs no root, and starts no service."""
    if not (shutil.which("apt-get") and shutil.which("dpkg-deb")):
        return False
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        subprocess.run(["apt-get", "download", package], cwd=scratch, capture_output=True, check=False)
        for archive in Path(scratch).glob("*.deb"):
            unpacked = subprocess.run(["dpkg-deb", "--extract", archive, scratch], capture_output=True, check=False)
            program = Path(scratch) / "usr" / "bin" / path.name
            if unpacked.returncode == 0 and program.exists():
                program.rename(path)
    return path.exists()


def main():
    parser = argparse.ArgumentParser(description="Install the programs that the tests run.")
    parser.add_argument("--all-versions", action="store_true", help="install every Kubernetes release")
    parser.add_argument("--path", choices=PACKAGES, help="install one program and print its path")
    parser.add_argument("--rattler", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    try:
        if options.rattler:
            asyncio.run(_install_with_rattler(*options.rattler))
        elif options.path:
            print(tool(options.path))
        else:
            for program in PACKAGES:
                tool(program)
            for version in reversed(VERSIONS) if options.all_versions else ():
                tool("kube-apiserver", version)
    except ToolError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
