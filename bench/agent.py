"""The agent, while pods come and go. Its CPU time and memory are read from Linux's /proc."""

import io
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from bench import clusters
from bench.measuring import Row
from bench.plugin import loaded_plane
from tests.agent.running import RunningAgent

NODES, PODS, REPLACED, WAVES, INTERVAL = 1000, 20_000, 5000, 4, 15


def under_churn(_: Path, rounds: int) -> Iterator[Row]:
    """Two agents watch one cluster. The second never recomputes, so all of its CPU time goes to the events."""
    os.environ["MALLOC_ARENA_MAX"] = "2"  # As in the image.
    with (
        loaded_plane(NODES, PODS) as plane,
        redirect_stdout(io.StringIO()),
        RunningAgent(plane, interval=INTERVAL) as agent,
        RunningAgent(plane, interval=3600) as watcher,
    ):
        start, resident = _cpu_seconds(watcher), []
        for wave in range(1, WAVES + 1):
            new, old = (clusters.pods(REPLACED, NODES, seed) for seed in (wave, wave - 1))
            clusters.replace_via_etcd(plane.etcd.port, old, new)
            resident.append(_mib(agent, "VmRSS"))
        _catch_up(plane, watcher)
        events, spent = 2 * REPLACED * WAVES, _cpu_seconds(watcher) - start
        metrics = agent.until(lambda metrics: metrics.total("watch_events_total") >= events)
        resident[-1], peak = _mib(agent, "VmRSS"), _mib(agent, "VmHWM")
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


def _catch_up(plane: Any, agent: RunningAgent) -> None:
    """Events come in order, so an agent that logs the death of one last pod has handled all before it."""
    last = next(clusters.pods(1, NODES, seed=-1))
    last["status"]["phase"], name = "Failed", last["metadata"]["name"]
    clusters.load_via_etcd(plane.etcd.port, [last])
    agent.wait_for(lambda: any(line["pod"] == name for line in agent.logged("a pod died badly")), "the last event")
    if sum(line["resource"] == "pods" for line in agent.logged("listed")) > 1:
        raise RuntimeError("the agent listed the pods again, so it did not handle every event")


def _scrape_seconds(agent: RunningAgent) -> float:
    start = time.perf_counter()
    agent.get("/metrics")
    return time.perf_counter() - start


def _cpu_seconds(agent: RunningAgent) -> float:
    user, system = Path(f"/proc/{agent.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _mib(agent: RunningAgent, name: str) -> float:
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{agent.process.pid}/status").read_text().splitlines())
    return int(fields[name].split()[0]) / 1024
