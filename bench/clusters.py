"""Seeded, realistic nodes and pods of about 7 KB, shaped as the API server serves them.

Pods come in workloads of 1 to 60 replicas. About 3% have finished, 30% have a sidecar, 20% an init container, 15%
anti-affinity and 20% a spread constraint. They are dealt to the nodes in turn, whatever their rules say, so this is
data for measuring speed and not for checking decisions.
"""

import base64
import itertools
import json
import random
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing
from http.client import HTTPConnection
from typing import Any, TextIO

Object = dict[str, Any]

NAMESPACES = [f"team-{i:02}" for i in range(40)]
ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"]
SHAPES = [("m6i.4xlarge", 16, 64), ("m6i.8xlarge", 32, 128), ("r6i.8xlarge", 32, 256)]
CREATED = "2025-06-01T12:00:00Z"
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
APP = "app.kubernetes.io/name"
_VERSIONS = {"PodDisruptionBudget": "policy/v1", "PriorityClass": "scheduling.k8s.io/v1"}


def node_name(index: int) -> str:
    return f"ip-10-0-{index // 250}-{index % 250 + 1}.ec2.internal"


def namespaces() -> Iterator[Object]:
    for name in NAMESPACES:
        yield {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def nodes(count: int, seed: int = 0) -> Iterator[Object]:
    rng = random.Random(f"nodes-{seed}")
    for index in range(count):
        yield _node(rng, index)


def pods(count: int, node_count: int, seed: int = 0) -> Iterator[Object]:
    rng = random.Random(f"pods-{seed}")
    made = 0
    for number in itertools.count():
        if made == count:
            return
        template = json.dumps(_workload(rng, f"svc-{number:04}"))
        for _ in range(min(rng.choice([1, 2, 3, 5, 10, 20, 60]), count - made)):
            yield _replica(rng, json.loads(template), made, made % node_count)
            made += 1


def write_list(file: TextIO, kind: str, objects: Iterable[Object]) -> None:
    version = _VERSIONS.get(kind, "v1")
    file.write(f'{{"kind":"{kind}List","apiVersion":"{version}","metadata":{{"resourceVersion":"1"}},"items":[')
    for index, obj in enumerate(objects):
        file.write(("," if index else "") + _compact(obj))
    file.write("]}")


def load_via_etcd(port: int, objects: Iterable[Object]) -> None:
    """Write nodes or pods straight into the etcd of a disposable control plane."""
    puts = map(_put, objects)
    _commit(port, iter(lambda: list(itertools.islice(puts, 100)), []))


def replace_via_etcd(port: int, old: Iterable[Object], new: Iterable[Object]) -> None:
    """One change at a time: those of one transaction share a resourceVersion, from which no watch can resume."""
    deletions = ({"requestDeleteRange": {"key": _b64(_etcd_key(obj))}} for obj in old)
    _commit(port, ([change] for pair in zip(deletions, map(_put, new), strict=True) for change in pair))


def _put(obj: Object) -> Object:
    return {"requestPut": {"key": _b64(_etcd_key(obj)), "value": _b64(_compact(obj))}}


def _commit(port: int, transactions: Iterable[list[Object]]) -> None:
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as etcd:
        for changes in transactions:
            etcd.request("POST", "/v3/kv/txn", _compact({"success": changes}).encode())
            reply = etcd.getresponse()
            text = reply.read()
            if reply.status != 200:
                raise RuntimeError(f"etcd answered {reply.status}: {text!r}")


def _etcd_key(obj: Object) -> str:
    meta = obj["metadata"]
    if obj["kind"] == "Node":
        return f"/registry/minions/{meta['name']}"
    return f"/registry/pods/{meta['namespace']}/{meta['name']}"


def _compact(obj: Object) -> str:
    return json.dumps(obj, separators=(",", ":"))


def _b64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _hex(rng: random.Random, digits: int) -> str:
    return f"{rng.getrandbits(4 * digits):0{digits}x}"


def _uid(rng: random.Random) -> str:
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def _fields(value: Any) -> Object:
    """An approximation of the FieldsV1 tree that owns `value`."""
    if isinstance(value, dict):
        return {f"f:{key}": _fields(item) for key, item in value.items()}
    if isinstance(value, list) and value and isinstance(value[0], dict):
        for key in ("mountPath", "name", "type", "uid"):
            if key in value[0] and "containerID" not in value[0]:
                return {"k:" + _compact({key: item[key]}): {".": {}, **_fields(item)} for item in value}
    return {}


def _managed(manager: str, owned: Object, **extra: str) -> Object:
    return {
        "manager": manager,
        "operation": "Update",
        "apiVersion": "v1",
        "time": CREATED,
        "fieldsType": "FieldsV1",
        "fieldsV1": _fields(owned),
        **extra,
    }


def _node(rng: random.Random, index: int) -> Object:
    name, (shape, cpu, gib) = node_name(index), rng.choice(SHAPES)
    pool = rng.choices(["general", "batch", "gpu"], [80, 15, 5])[0]
    zone = ZONES[index % len(ZONES)]
    labels = {
        HOSTNAME: name,
        ZONE: zone,
        "topology.kubernetes.io/region": "us-east-1",
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "node.kubernetes.io/instance-type": shape,
        "example.com/pool": pool,
    }
    spec: Object = {"providerID": f"aws:///{zone}/i-{_hex(rng, 17)}"}
    capacity = {"cpu": str(cpu), "memory": f"{gib}Gi", "ephemeral-storage": "104845292Ki", "pods": "110"}
    if pool != "general":
        spec["taints"] = [{"key": "dedicated", "value": pool, "effect": "NoSchedule"}]
    if pool == "gpu":
        capacity["nvidia.com/gpu"] = "4"
    status = {
        "capacity": capacity,
        "allocatable": {**capacity, "cpu": f"{cpu * 1000 - 110}m", "memory": f"{gib * 2**20 - 3000001}Ki"},
        "conditions": [
            {
                "type": kind,
                "status": str(kind == "Ready"),
                "reason": f"Kubelet{kind}",
                "message": f"kubelet is reporting {kind}",
                "lastHeartbeatTime": CREATED,
                "lastTransitionTime": CREATED,
            }
            for kind in ("MemoryPressure", "DiskPressure", "PIDPressure", "Ready")
        ],
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "nodeInfo": {
            "machineID": _hex(rng, 32),
            "systemUUID": _uid(rng),
            "bootID": _uid(rng),
            "kernelVersion": "6.1.140",
            "osImage": "Amazon Linux 2023",
            "containerRuntimeVersion": "containerd://1.7.27",
            "kubeletVersion": "v1.34.3",
            "operatingSystem": "linux",
            "architecture": "amd64",
        },
        "images": [
            {
                "names": [
                    f"registry.example.com/svc-{i:04}@sha256:{_hex(rng, 64)}",
                    f"registry.example.com/svc-{i:04}:v1",
                ],
                "sizeBytes": rng.randrange(10**7, 10**9),
            }
            for i in range(25)
        ],
    }
    managed = [
        _managed("kubelet", {"metadata": {"labels": labels}, "spec": spec}),
        _managed("kubelet", {"status": status}, subresource="status"),
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "spec": spec,
        "status": status,
        "metadata": {
            "name": name,
            "uid": _uid(rng),
            "creationTimestamp": CREATED,
            "labels": labels,
            "managedFields": managed,
        },
    }


def _node_ip(index: int) -> str:
    return f"10.0.{index // 250}.{index % 250 + 1}"


def _container(rng: random.Random, name: str, env_count: int = 0) -> Object:
    memory = rng.choice(["64Mi", "128Mi", "256Mi", "512Mi", "1Gi", "2Gi", "500M"])
    container: Object = {
        "name": name,
        "image": f"registry.example.com/{name}:{_hex(rng, 12)}",
        "imagePullPolicy": "IfNotPresent",
        "resources": {
            "requests": {"cpu": rng.choice(["10m", "50m", "100m", "250m", "500m", "1"]), "memory": memory},
            "limits": {"memory": memory},
        },
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    }
    if env_count:
        container["env"] = [{"name": f"SETTING_{i}", "value": f"v-{_hex(rng, 20)}"} for i in range(env_count)]
    return container


def _workload(rng: random.Random, app: str) -> Object:
    revision, selector = _hex(rng, 10), {"matchLabels": {APP: app}}
    main = _container(rng, app, rng.randint(4, 10))
    main["ports"] = [{"name": "http", "containerPort": 8080, "protocol": "TCP"}]
    main["readinessProbe"] = {"httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"}, "periodSeconds": 10}
    main["volumeMounts"] = [{"name": "config", "mountPath": "/etc/app"}, {"name": "tmp", "mountPath": "/tmp"}]
    spec: Object = {
        "containers": [main],
        "restartPolicy": "Always",
        "dnsPolicy": "ClusterFirst",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
        "serviceAccountName": app,
        "volumes": [
            {"name": "config", "configMap": {"name": app, "defaultMode": 420}},
            {"name": "tmp", "emptyDir": {}},
        ],
        "tolerations": [
            {"key": f"node.kubernetes.io/{key}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
            for key in ("not-ready", "unreachable")
        ],
    }
    if rng.random() < 0.30:
        spec["containers"].append(_container(rng, "proxy", 2))
    if rng.random() < 0.20:
        spec["initContainers"] = [_container(rng, "migrate")]
    if rng.random() < 0.15:
        spec["affinity"] = {
            "podAntiAffinity": {
                "requiredDuringSchedulingIgnoredDuringExecution": [{"labelSelector": selector, "topologyKey": HOSTNAME}]
            }
        }
    if rng.random() < 0.20:
        spec["topologySpreadConstraints"] = [
            {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}
        ]
    meta = {
        "generateName": f"{app}-{revision}-",
        "labels": {
            APP: app,
            "pod-template-hash": revision,
            "tier": rng.choice(["web", "api", "worker", "cache"]),
            "env": "prod",
        },
        "annotations": {"prometheus.io/scrape": "true", "checksum/config": _hex(rng, 64)},
        "ownerReferences": [
            {
                "apiVersion": "apps/v1",
                "kind": "ReplicaSet",
                "name": f"{app}-{revision}",
                "uid": _uid(rng),
                "controller": True,
                "blockOwnerDeletion": True,
            }
        ],
    }
    managed = [_managed("kube-controller-manager", {"metadata": meta, "spec": spec})]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "spec": spec,
        "metadata": {
            **meta,
            "namespace": rng.choice(NAMESPACES),
            "creationTimestamp": CREATED,
            "managedFields": managed,
        },
    }


def _replica(rng: random.Random, pod: Object, index: int, node_index: int) -> Object:
    meta, spec = pod["metadata"], pod["spec"]
    meta["name"], meta["uid"] = f"{meta['generateName']}{index:05x}", _uid(rng)
    spec["nodeName"] = node_name(node_index)
    pod_ip = f"10.{64 + (index >> 16)}.{index >> 8 & 255}.{index & 255}"
    pod["status"] = {
        "phase": rng.choices(["Running", "Succeeded", "Failed"], [97, 2, 1])[0],
        "qosClass": "Burstable",
        "startTime": CREATED,
        "hostIP": _node_ip(node_index),
        "podIP": pod_ip,
        "podIPs": [{"ip": pod_ip}],
        "conditions": [
            {"type": kind, "status": "True", "lastProbeTime": None, "lastTransitionTime": CREATED}
            for kind in ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
        ],
        "containerStatuses": [
            {
                "name": c["name"],
                "image": c["image"],
                "ready": True,
                "started": True,
                "restartCount": 0,
                "imageID": f"registry.example.com/{c['name']}@sha256:{_hex(rng, 64)}",
                "containerID": f"containerd://{_hex(rng, 64)}",
                "state": {"running": {"startedAt": CREATED}},
                "resources": c["resources"],
            }
            for c in spec["containers"]
        ],
    }
    meta["managedFields"].append(_managed("kubelet", {"status": pod["status"]}, subresource="status"))
    return pod
