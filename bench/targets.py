"""The pods that are asked about: each has node affinity, anti-affinity and a spread rule, and fits no node."""

from collections.abc import Iterator

from bench.clusters import APP, CREATED, HOSTNAME, NAMESPACES, ZONE, Object, node_name

NAMESPACE = NAMESPACES[0]
POD = "cache-0"
APPLICATION = "nightly"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def pending_pod() -> Object:
    return _pending(POD, {APP: "cache"}, {"name": "cache", "image": "cache", "resources": _sized("4", "250Gi")})


def spark_application(executors: int) -> Iterator[Object]:
    """A running driver, and executors that are all Pending."""
    labels = {"spark-app-selector": "spark-0123456789abcdef", "spark-app-name": APPLICATION, "spark-version": "3.5.1"}
    driver = _pod(f"{APPLICATION}-driver", labels | {"spark-role": "driver"})
    container = {"name": "spark-kubernetes-driver", "image": "spark", "resources": _sized("1", "1408Mi")}
    yield driver | {"spec": {"nodeName": node_name(0), "containers": [container]}, "status": {"phase": "Running"}}
    for number in range(1, executors + 1):
        env = {"SPARK_EXECUTOR_ID": str(number), "SPARK_EXECUTOR_CORES": "8", "SPARK_EXECUTOR_MEMORY": "232728m"}
        main: Object = {
            "name": "spark-kubernetes-executor",
            "image": "spark",
            "resources": _sized("8", "256000Mi"),
            "env": [{"name": name, "value": value} for name, value in env.items()],
        }
        executor = _pending(f"{APPLICATION}-1f-exec-{number}", labels | {"spark-role": "executor"}, main)
        executor["metadata"]["labels"] = {**executor["metadata"]["labels"], "spark-exec-id": str(number)}
        owner = {key: driver["metadata"][key] for key in ("name", "uid")}
        executor["metadata"]["ownerReferences"] = [{"apiVersion": "v1", "kind": "Pod", "controller": True, **owner}]
        yield executor


def _sized(cpu: str, memory: str) -> Object:
    return {"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}}


def _pod(name: str, labels: dict[str, str]) -> Object:
    metadata = {"name": name, "namespace": NAMESPACE, "uid": name, "labels": labels, "creationTimestamp": CREATED}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata}


def _pending(name: str, labels: dict[str, str], container: Object) -> Object:
    pool = {"matchExpressions": [{"key": "example.com/pool", "operator": "In", "values": ["general", "batch"]}]}
    neighbours = {"labelSelector": {"matchLabels": {"tier": "cache"}}, "topologyKey": HOSTNAME}
    spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spec = {
        "containers": [container],
        "affinity": {
            "nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": [pool]}},
            "podAntiAffinity": {_REQUIRED: [neighbours]},
        },
        "topologySpreadConstraints": [spread | {"labelSelector": {"matchLabels": labels}}],
    }
    refused = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "lastTransitionTime": CREATED}
    return _pod(name, labels) | {"spec": spec, "status": {"phase": "Pending", "conditions": [refused]}}
