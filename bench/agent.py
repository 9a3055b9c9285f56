"""The agent, while pods come and go. Its CPU time and memory are read from Linux's /proc."""

import io
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

from bench import clusters
from bench.measuring import Row
from bench.plugin import loaded_plane
from tests.agent.running import RunningAgent

NODES, PODS, REPLACED, WAVES, INTERVAL = 1000, 20_000, 5000, 4, 15


def under_churn(_: Path, rounds: int) -> Iterator[Row]:
    os.environ["MALLOC_ARENA_MAX"] = "2"  # As in the image.
    quiet = redirect_stdout(io.StringIO())
    with loaded_plane(NODES, PODS) as plane, quiet, RunningAgent(plane, interval=INTERVAL) as agent:
        process = Path("/proc", str(agent.process.pid))
        start, resident = _cpu_seconds(process), []
        for wave in range(1, WAVES + 1):
            new, old = (clusters.pods(REPLACED, NODES, seed) for seed in (wave, wave - 1))
            clusters.replace_via_etcd(plane.etcd.port, old, new)
            resident.append(_mib(process, "VmRSS"))
        events = 2 * REPLACED * WAVES
        metrics = agent.until(lambda metrics: metrics.total("watch_events_total") >= events)
        spent, peak = _cpu_seconds(process) - start, _mib(process, "VmHWM")
        resident[-1] = _mib(process, "VmRSS")
        recompute = metrics.value("recompute_duration_seconds")
        scrape = statistics.median(_scrape_seconds(agent) for _ in range(5 * rounds))
    work = "Agent, 1,000 nodes, 20,000 pods"
    yield Row(work, "events / CPU second", events / spent, 5000, f"{events:,} events / {spent:.1f} s", at_least=True)
    yield Row(work, "peak MiB", peak, 300)
    growth = ", ".join(f"{mib:.0f}" for mib in resident)
    yield Row(work, "memory, last wave / second", resident[-1] / resident[1], 1.1, f"{growth} MiB")
    yield Row(
        work, "scrape / recompute", scrape / recompute, 0.1, f"{scrape * 1000:.1f} ms / {recompute * 1000:.0f} ms"
    )


def _scrape_seconds(agent: RunningAgent) -> float:
    start = time.perf_counter()
    agent.get("/metrics")
    return time.perf_counter() - start


def _cpu_seconds(process: Path) -> float:
    user, system = (process / "stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _mib(process: Path, name: str) -> float:
    fields = dict(line.split(":", 1) for line in (process / "status").read_text().splitlines())
    return int(fields[name].split()[0]) / 1024
