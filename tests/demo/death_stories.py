"""The demo's dead executor: a PySpark application whose overhead is too small for its Python workers."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from tests.support import objects
from tests.support.deaths import Log, cadvisor, spark_run, start_events

NAMESPACE = "ml"
_CONF = {
    "spark.executor.instances": "4",
    "spark.executor.cores": "1",
    "spark.executor.memory": "4g",
    "spark.executor.memoryOverhead": "512m",
    "spark.kubernetes.resource.type": "python",
    "spark.kubernetes.memoryOverheadFactor": "0.4",
}
_LIMIT = 4608
_KILLED_AGO, _STARTED_AGO = 360, 1080
_CLIMB = [640, 1130, 1710, 2180, 2420, 2510, 2560, 2620, 2650, 2710, 2740, 2790]
_CLIMB += [2860, 3050, 3290, 3480, 3660, 3850, 4010, 4170, 4290, 4400, 4480, 4531]


@dataclass(frozen=True)
class Story:
    executor: str
    """The name of the pod that was OOMKilled and deleted."""
    application: str
    driver: str
    log: str
    """The driver's log, which no kubelet serves here."""
    history: list
    """For `tests.support.prometheus.Prometheus(history=...)`."""


def oom_killed_executor(plane, nodes, *, node_selector=None, now=None):
    """Create the application on these existing `nodes`, which between them need room for 5 CPUs and 20Gi."""
    now = (now or datetime.now(UTC)).replace(microsecond=0)
    conf = _CONF | {f"spark.kubernetes.node.selector.{key}": value for key, value in (node_selector or {}).items()}
    run = spark_run("features", conf, namespace=NAMESPACE, age=19, now=now)
    node_of = {id: nodes[id % len(nodes)] for id in range(1, 6)}
    dead = f"{run.prefix}-exec-3"
    size = {"cpu": "1", "memory": f"{_LIMIT}Mi", "heap": "4096m", "node_selector": node_selector}

    driver, _ = plane.create(*run.submitted(nodes[0], memory="1433Mi", node_selector=node_selector))
    plane.create(*(run.executor(id, node, owner=driver, **size) for id, node in node_of.items() if id != 3))
    plane.create(*start_events(dead, node_of[3], at=_STARTED_AGO, namespace=NAMESPACE, now=now))
    used = {"requests.cpu": "5", "requests.memory": f"{4 * _LIMIT + 1433}Mi"}
    plane.create(objects.quota("ml", {"requests.cpu": "16", "requests.memory": "32Gi"}, namespace=NAMESPACE, used=used))

    log = Log(now).started(1130, run.name).requested(1125, 4).registered(1070, 1, 2, 3, 4)
    log.stage(1040, 2, "load at /opt/app/features.py:18", 1, 2, 3, 4)
    log.stage(700, 3, "collect at /opt/app/features.py:41", 1, 2, 3, 4)
    log.exited(_KILLED_AGO, 3, ran=_STARTED_AGO - _KILLED_AGO).requested(357, 4, 3).registered(340, 5)

    history = []
    for id, node in node_of.items():
        steady = [min(size, 3300 + 60 * id) for size in _CLIMB + _CLIMB[-1:] * 12]
        sizes, age = (_CLIMB, _KILLED_AGO + 12) if id == 3 else (steady[:11] if id == 5 else steady, 10)
        where = {"node": node, "namespace": NAMESPACE, "limit": _LIMIT}
        history += cadvisor(f"{run.prefix}-exec-{id}", sizes, until=now - timedelta(seconds=age), **where)
    return Story(dead, run.name, run.driver_name, str(log), history)
