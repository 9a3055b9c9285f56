"""What whole processes cost."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

MIB = 2**20
Command = Sequence[object]


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    mib: float


@dataclass(frozen=True)
class Row:
    work: str
    measure: str
    value: float
    limit: float
    detail: str = ""
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.limit if self.at_least else self.value <= self.limit


def ratio(work: str, measure: str, ours: float, theirs: float, limit: float) -> Row:
    return Row(work, measure, ours / theirs, limit, f"{ours:.2f} s / {theirs:.2f} s")


def side_by_side(commands: Sequence[Command], rounds: int, env: Mapping[str, str] | None = None) -> list[Cost]:
    """The commands take turns, so that whatever else the machine does falls on all alike. Median times, peak memory."""
    runs = [[_run(command, env) for command in commands] for _ in range(rounds)]
    return [
        Cost(
            statistics.median(cost.wall for cost in costs),
            statistics.median(cost.cpu for cost in costs),
            max(cost.mib for cost in costs),
        )
        for costs in zip(*runs, strict=True)
    ]


def _run(command: Command, env: Mapping[str, str] | None) -> Cost:
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), env=env, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        if process.returncode:
            errors.seek(0)
            raise RuntimeError(f"{command} exited {process.returncode}: {errors.read().decode()}")
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / MIB)
