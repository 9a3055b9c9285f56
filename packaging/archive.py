"""Freezes the installed plugin into an archive for this platform: `make dist`."""

import argparse
import ast
import platform
import shutil
import subprocess
import sys
import tarfile
import tempfile
from importlib import metadata
from pathlib import Path

import licences
from manifest import EXECUTABLE, archive_name

HERE = Path(__file__).absolute().parent
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "arm64": "arm64"}
# The kubernetes package imports these by name, where no analysis can see them.
_LAZY = ("kubernetes.client.api_client", "kubernetes.client.configuration", "kubernetes.client.exceptions")
# Reachable from the dependencies, but never from the plugin. readline would also bring in the GPL.
_UNUSED = (
    *("aiohttp", "aiohttp_retry", "dateparser", "kubernetes.aio", "kubernetes.client.api", "pytz", "regex", "tzdata"),
    *("curses", "pkg_resources", "readline", "setuptools", "sqlite3", "tkinter", "unittest"),
)


def _models() -> list[str]:
    """The client's hundreds of model classes, which the plugin does without."""
    files = metadata.files("kubernetes") or []
    return [f"kubernetes.client.models.{file.stem}" for file in files if file.match("kubernetes/client/models/v*.py")]


def freeze(work: Path) -> tuple[Path, list[Path]]:
    """The program's folder, and the files that it was made from. One file would unpack itself at every start."""
    command = [sys.executable, "-m", "PyInstaller", "--onedir", "--noupx", "--log-level=WARN", f"--name={EXECUTABLE}"]
    command += ["--collect-data=kubectl_explain_sched", "--contents-directory=lib"]
    command += [f"--hidden-import={name}" for name in _LAZY]
    command += [f"--exclude-module={name}" for name in (*_UNUSED, *_models())]
    subprocess.run([*command, HERE / "launcher.py"], cwd=work, check=True)
    tables = (work / "build" / EXECUTABLE / f"{name}-00.toc" for name in ("PYZ", "COLLECT"))
    entries = [entry for table in tables for entry in ast.literal_eval(table.read_text())[-1]]
    sources = [Path(source) for _, source, kind in entries if kind in ("PYMODULE", "EXTENSION", "BINARY")]
    return work / "dist" / EXECUTABLE, [source for source in sources if source.is_absolute()]


def pack(folder: Path, archive: Path) -> None:
    def anonymous(entry: tarfile.TarInfo) -> tarfile.TarInfo:
        entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
        return entry

    # krew refuses an archive that holds a link.
    with tarfile.open(archive, "w:gz", dereference=True) as packed:
        for path in sorted(folder.iterdir()):
            packed.add(path, path.name, filter=anonymous)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to put the archive")
    folder = parser.parse_args().folder
    if sys.platform not in ("linux", "darwin") or platform.machine() not in _ARCHITECTURES:
        sys.exit("error: archives are built on Linux and macOS, for amd64 and arm64")
    name = archive_name(sys.platform, _ARCHITECTURES[platform.machine()])
    with tempfile.TemporaryDirectory() as work:
        program, sources = freeze(Path(work))
        shutil.copy(HERE.parent / "LICENSE", program)
        licences.collect(sources, program / "licenses")
        pack(program, Path(work, name))
        folder.mkdir(parents=True, exist_ok=True)
        print(shutil.move(Path(work, name), folder / name))


if __name__ == "__main__":
    main()
