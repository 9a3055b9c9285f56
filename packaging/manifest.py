"""Writes the version and the platforms of the krew manifest from the archives that were built: `make manifest`."""

import argparse
import hashlib
import sys
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from kubectl_explain_sched import __version__

EXECUTABLE = "kubectl-explain_scheduling"
MANIFEST = Path(__file__).absolute().parent.parent / "krew-manifest.yaml"
_HEADER = "# `make dist` writes version and platforms from the archives that it built. See docs/install.md.\n"


def archive_name(system: str, architecture: str) -> str:
    return f"kubectl-explain-scheduling-v{__version__}-{system}-{architecture}.tar.gz"


def platforms(folder: Path, base: str) -> list[dict[str, Any]]:
    """Without a `base`, the address is the bare file name, which serves for `krew install --archive`."""
    return [
        {
            "selector": {"matchLabels": {"os": system, "arch": architecture}},
            "uri": f"{base.rstrip('/')}/{archive.name}" if base else archive.name,
            "sha256": hashlib.sha256(archive.read_bytes()).hexdigest(),
            "bin": EXECUTABLE,
        }
        for system, architecture in product(("linux", "darwin"), ("amd64", "arm64"))
        if (archive := folder / archive_name(system, architecture)).is_file()
    ]


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the archives are")
    parser.add_argument("--download-base", default="", help="the URL of the folder that will serve them")
    parser.add_argument("--homepage", default="")
    parser.add_argument("--output", type=Path, default=MANIFEST)
    options = parser.parse_args()
    if options.download_base and not options.download_base.startswith(("https://", "http://")):
        sys.exit(f"error: krew downloads over HTTP, and {options.download_base!r} is not such a URL")
    if not (built := platforms(options.folder, options.download_base)):
        sys.exit(f"error: {options.folder} holds no archive of version {__version__}: run make dist")
    manifest = yaml.safe_load(MANIFEST.read_text())
    manifest["spec"] |= {"version": f"v{__version__}", "platforms": built}
    if options.homepage:
        manifest["spec"]["homepage"] = options.homepage
    options.output.write_text(_HEADER + yaml.dump(manifest, Dumper=_Dumper, sort_keys=False))
    print(options.output)


if __name__ == "__main__":
    main()
