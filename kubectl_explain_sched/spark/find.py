"""Finding applications by labels and owners. A driver's name says nothing of its executors' names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.driver_log import DriverLog
from kubectl_explain_sched.model.pod import Pod
from kubectl_explain_sched.model.spark_application import KubeflowApplication, SparkApplication
from kubectl_explain_sched.spark import operators, pods
from kubectl_explain_sched.spark.application import Application

_NEVER = datetime.min.replace(tzinfo=UTC)
_CLOCK_SLACK, _ANY_ZONE = timedelta(minutes=2), timedelta(hours=15)


def applications(cluster: Cluster, namespace: str | None) -> Sequence[Application]:
    """Every run that has a pod or a SparkApplication, in one namespace or in all; the newest of a namespace first."""
    actual = cluster.actual
    if namespace is not None:
        return actual.memo(("spark", namespace), lambda: _in_namespace(actual, namespace))
    found = [*actual.pods_where("spark", _is_sparks), *resources(actual, None)]
    return [app for each in sorted({obj.namespace for obj in found}) for app in applications(actual, each)]


def resources(cluster: Cluster, namespace: str | None) -> list[SparkApplication]:
    return [*cluster.all(kinds.KUBEFLOW_APP, namespace), *cluster.all(kinds.APACHE_APP, namespace)]


def application_of(pod: Pod, cluster: Cluster) -> Application | None:
    """The run that a driver or an executor belongs to."""

    def index() -> dict[str, Application]:
        return {member.name: app for app in reversed(applications(cluster, pod.namespace)) for member in app.pods}

    return cluster.actual.memo(("spark pods", pod.namespace), index).get(pod.name)


def runs(name: str, cluster: Cluster, namespace: str) -> list[Application]:
    """The runs with this id or name, newest first."""
    return [app for app in applications(cluster, namespace) if name == app.id or _is_called(app, name)]


def remembered(name: str, cluster: Cluster, namespace: str) -> Application:
    """A run of which no object is left. `--driver-log`, events or Prometheus may still know it."""
    log = cluster.reading.driver_log
    id = log.app_id if log and log.app_id else name if re.fullmatch(r"spark-[0-9a-f]{32}", name) else None
    known = log.app_name if log and log.app_name and name == id else name
    return Application(cluster=cluster.actual, namespace=namespace, name=known, id=id, log=log)


def with_given_log(app: Application) -> Application:
    """The application that was asked about gets `--driver-log`, unless the log names another."""
    log = app.cluster.reading.driver_log
    if log is None or app.log is log or _is_anothers(log, app):
        return app
    return app.cluster.memo(("spark given log", app), lambda: replace(app, log=log))


def logged(cluster: Cluster, namespace: str) -> Application | None:
    """The run in `--driver-log`. Many logs hold no id: then it is the one run that was under way at the log's time."""
    log = cluster.reading.driver_log
    if not log:
        return None
    apps = applications(cluster, log.namespace or namespace)
    if named := next((app for app in apps if app.log is log), None):
        return named
    fitting = [
        app
        for app in apps
        if not _is_anothers(log, app)
        and (not log.app_name or _is_called(app, log.app_name))
        and (app.started and log.last and log.last >= app.started - _CLOCK_SLACK)
        and not (app.ended and log.first and log.first > app.started + _ANY_ZONE)
    ]
    return fitting[0] if len(fitting) == 1 else None


def is_name_in(log: DriverLog, name: str) -> bool:
    """Whether the log may be of the application with this name or id."""
    if name.startswith("spark-") and log.app_id in ("", name):
        return True
    label = pods.name_label(name)
    known = [pods.name_label(log.app_name) if log.app_name else "", log.pod_prefix]
    # Spark shortens a long name to make room for the rest of a pod's.
    return not any(known) or label == known[0] or log.pod_prefix.startswith(label[:20])


def _is_anothers(log: DriverLog, app: Application) -> bool:
    if log.app_id and app.id:
        return log.app_id != app.id
    if log.pod_prefix and app.executors:
        return not _has_prefix(app.executors, log.pod_prefix)
    if app.started and log.last and log.last < app.started - (_CLOCK_SLACK if log.zoned else _ANY_ZONE):
        return True
    # A program can name itself as it likes, and only its executors then carry that name.
    return bool(log.app_name and app.executors and not _is_called(app, log.app_name))


def _is_called(app: Application, name: str) -> bool:
    label = pods.name_label(name)
    return name == app.name or any(pod.labels.get(pods.APP_NAME) == label for pod in app.pods[:2])


def _has_prefix(executors: Iterable[Pod], prefix: str) -> bool:
    return any(pod.name.startswith(f"{prefix}-exec-") for pod in executors)


def _is_sparks(pod: Pod) -> bool:
    return pod.metadata.labels.get(pods.ROLE) in ("driver", "executor")


def _newest_first(apps: Iterable[Application]) -> list[Application]:
    return sorted(apps, key=lambda app: (app.started or _NEVER, not app.ended), reverse=True)


def _in_namespace(cluster: Cluster, namespace: str) -> list[Application]:
    found = [_run(members, cluster) for members in _by_run(cluster.pods_where("spark", _is_sparks, namespace))]
    by_name: dict[str, list[Application]] = {}
    for app in _newest_first(found):
        by_name.setdefault(app.name, []).append(app)
    for resource in resources(cluster, namespace):
        same_name = by_name.setdefault(resource.name, [])
        at = next((at for at, app in enumerate(same_name) if _is_current(app, resource)), None)
        if at is not None:
            same_name[at] = replace(same_name[at], resource=resource)
            continue
        id = resource.status.spark_application_id or None if isinstance(resource, KubeflowApplication) else None
        log = _given_log(cluster, id, ())
        same_name.append(
            Application(cluster=cluster, namespace=namespace, name=resource.name, id=id, resource=resource, log=log)
        )
    return _newest_first(app for same_name in by_name.values() for app in same_name)


def _by_run(members: Sequence[Pod]) -> list[list[Pod]]:
    """An executor's owner comes before its label: a program can give itself another id than it was submitted with."""
    drivers = {pod.name: pod for pod in members if pods.role_of(pod) == "driver"}
    by_id = {pod.labels[pods.APP_ID]: pod for pod in drivers.values() if pods.APP_ID in pod.labels}
    grouped: dict[tuple[str, str], list[Pod]] = {}
    for pod in members:
        owner, id = pod.controller, pod.labels.get(pods.APP_ID, "")
        driver = drivers.get(owner.name) if owner and owner.kind == "Pod" else None
        if not (owner and driver and pods.APP_ID in driver.labels and driver.metadata.uid in ("", owner.uid)):
            driver = by_id.get(id)
        driver = pod if pods.role_of(pod) == "driver" else driver
        grouped.setdefault(("driver", driver.name) if driver else ("id", id or pod.name), []).append(pod)
    # A client-mode driver that its user labelled is found through its executors.
    owners = {pod.controller.name for key, run in grouped.items() if key[0] == "id" for pod in run if pod.controller}
    return [
        run for (by, name), run in grouped.items() if by == "id" or name not in owners or pods.APP_ID in run[0].labels
    ]


def _run(members: list[Pod], cluster: Cluster) -> Application:
    executors = [pod for pod in members if pods.role_of(pod) == "executor"]
    executors.sort(key=lambda pod: (pods.executor_id(pod) or 0, pod.name))
    driver = next((pod for pod in members if pods.role_of(pod) == "driver"), None) or _owning_pod(members[0], cluster)
    labels = (driver.labels if driver else {}) | (executors[0].labels if executors else {})
    id = labels.get(pods.APP_ID)
    name = labels.get(pods.KUBEFLOW_NAME) or labels.get(pods.APACHE_NAME) or labels.get(pods.APP_NAME)
    return Application(
        cluster=cluster,
        namespace=members[0].namespace,
        name=name or id or members[0].name,
        id=id,
        driver=driver,
        executors=tuple(executors),
        log=_given_log(cluster, id, executors) or (cluster.reading.logs.get(driver.key) if driver else None),
    )


def _owning_pod(executor: Pod, cluster: Cluster) -> Pod | None:
    owner = executor.controller
    pod = cluster.get(kinds.POD, owner.name, executor.namespace) if owner and owner.kind == "Pod" else None
    return pod if pod and owner and pod.metadata.uid in ("", owner.uid) else None


def _given_log(cluster: Cluster, id: str | None, executors: Iterable[Pod]) -> DriverLog | None:
    log = cluster.reading.driver_log
    return log if log and (log.app_id == id or (log.pod_prefix and _has_prefix(executors, log.pod_prefix))) else None


def _is_current(app: Application, resource: SparkApplication) -> bool:
    """Whether this run is the resource's latest attempt."""
    labels = app.pods[0].labels
    if labels.get(operators.name_label(resource)) != resource.name:
        return False
    latest = resource.status.submission_id if isinstance(resource, KubeflowApplication) else ""
    return not latest or labels.get(pods.KUBEFLOW_SUBMISSION, latest) == latest
