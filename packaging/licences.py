"""The licences of all that a frozen program bundles. A part whose licence cannot be found stops the build."""

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

_LICENCE = re.compile(r"(licen[cs]e|copying|notice)", re.IGNORECASE)
_OWN = "kubectl-explain-sched"
Part = tuple[str, list[Path]]
"""A name, and its licence files."""


def collect(sources: Iterable[Path], folder: Path) -> None:
    """One folder for each part that any of `sources` belongs to."""
    owners = {
        Path(str(file.locate())).resolve(): each for each in metadata.distributions() for file in each.files or ()
    }
    bundled = {source.resolve() for source in sources}
    packages = {owners[path] for path in bundled if path in owners} | {metadata.distribution("pyinstaller")}
    libraries = [path for path in bundled if path not in owners and path.suffix != ".py" and not _is_python(path)]
    parts = [_python(), *(_package(each) for each in packages if each.name != _OWN), *map(_library, libraries)]
    for name, files in dict(parts).items():
        if not files:
            sys.exit(f"error: found no licence for {name}, which would be bundled")
        (folder / name).mkdir(parents=True)
        for file in files:
            shutil.copyfile(file, folder / name / "-".join(_from_licence_on(file)))


def _from_licence_on(file: Path) -> tuple[str, ...]:
    """A package may keep several files of one name in folders under `licenses`."""
    return file.parts[file.parts.index("licenses") + 1 :] if "licenses" in file.parts else (file.name,)


def _is_python(path: Path) -> bool:
    within = path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve())
    return within or path.name.startswith(("libpython", "Python"))


def _python() -> Part:
    # The macOS installer keeps the notices of the libraries that it ships, such as OpenSSL, in its manual.
    manual = Path(sys.base_prefix).glob("Resources/*.lproj/Documentation/license.html")
    return f"python-{platform.python_version()}", [*Path(sysconfig.get_path("stdlib")).glob("LICENSE*"), *manual]


def _package(package: metadata.Distribution) -> Part:
    listed = [file for file in package.files or () if file.parts[0].endswith(".dist-info")]
    files = [Path(str(file.locate())) for file in listed if any(map(_LICENCE.match, file.parts[1:]))]
    # A wheel that ships no licence file still declares its licence and authors.
    declared = [Path(str(file.locate())) for file in listed if file.name == "METADATA"]
    return f"{package.name.lower()}-{package.version}", files or declared


def _library(path: Path) -> Part:
    """A shared library: from a Debian or RPM package, from a Homebrew keg, or shipped with Python."""
    # With a merged /usr, dpkg may know the file by either path.
    known = _ask("dpkg-query", "--search", str(path), str(path).removeprefix("/usr"))
    if known:
        name = known[-1].partition(":")[0]
        notice = Path("/usr/share/doc", name, "copyright")
        cited = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", notice.read_text()) if notice.exists() else []
        return name, [file for file in (notice, *map(Path, cited)) if file.exists()]
    files = [Path(line) for line in _ask("rpm", "--query", "--licensefiles", "--file", str(path))]
    files += [file for file in path.parent.parent.iterdir() if _LICENCE.match(file.name)]
    if not files and path.is_relative_to(Path(sys.base_prefix).resolve()):
        return _python()
    return path.name, [file for file in files if file.is_file()]


def _ask(*command: str) -> list[str]:
    if not shutil.which(command[0]):
        return []
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.splitlines()
