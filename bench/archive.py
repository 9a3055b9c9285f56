"""The krew archive's time over that of the installed wheel: `python -m bench.archive ARCHIVE WHEEL`."""

import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import click
from tabulate import tabulate

from bench.measuring import side_by_side
from tests.support.objects import node, pod
from tests.support.plane import ControlPlane

_EXECUTABLE = "kubectl-explain_scheduling"
_WORK = (("--version",), ("--demo", "-A"), ("big",))


@click.command(help=__doc__)
@click.argument("archive", type=click.Path(exists=True))
@click.argument("wheel", type=click.Path(exists=True))
@click.option("--rounds", default=11, type=click.IntRange(1), help="How often each process runs.")
def main(archive: str, wheel: str, rounds: int) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as scratch, ControlPlane() as plane:
        store, venv = Path(scratch, "store"), Path(scratch, "venv")
        with tarfile.open(archive) as packed:
            packed.extractall(store, filter="data")
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin" / "pip", "install", "--quiet", wheel], check=True)
        plane.create(node("n1", cpu="4"), pod("big", cpu="6"))
        plane.verdict("big")
        environment = {"KUBECONFIG": str(plane.kubeconfig())}
        for arguments in _WORK:
            commands = [(folder / _EXECUTABLE, *arguments) for folder in (store, venv / "bin")]
            frozen, installed = side_by_side(commands, rounds, environment)
            rows.append((" ".join(arguments), frozen.wall / installed.wall, frozen.cpu / installed.cpu, installed.cpu))
    click.echo(tabulate(rows, ("Arguments", "Wall ratio", "CPU ratio", "Wheel's CPU, s"), "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
