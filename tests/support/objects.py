"""Small builders of plain Kubernetes objects that a real API server accepts.

Arguments that a builder does not name become fields of the object's `spec` (of the object itself where it has no spec),
in either spelling: `pod(node_selector=...)` or `pod(nodeSelector=...)`. Arguments left at None are left out.
"""

import uuid

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
IMAGE = "registry.example/app:1"


def _camel(name):
    first, *rest = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)


def fields(**values):
    """A dict with camelCase keys and without the None values."""
    return {_camel(key): value for key, value in values.items() if value is not None}


def _listed(items):
    return list(items or ()) or None


def _quantities(more=None, **named):
    return {name: str(amount) for name, amount in {**named, **(more or {})}.items() if amount is not None} or None


def resource(api_version, kind, name, namespace=None, *, labels=None, annotations=None, metadata=None, **body):
    """An object of any kind."""
    meta = fields(name=name, namespace=namespace, labels=labels, annotations=annotations) | (metadata or {})
    return {"apiVersion": api_version, "kind": kind, "metadata": meta, **fields(**body)}


def namespace(name, labels=None):
    return resource("v1", "Namespace", name, labels={"kubernetes.io/metadata.name": name, **(labels or {})})


# Nodes


def taint(text):
    """`key=value:Effect` or `key:Effect`, as kubectl writes it."""
    pair, _, effect = text.partition(":")
    key, _, value = pair.partition("=")
    return fields(key=key, value=value or None, effect=effect or "NoSchedule")


def node(
    name="n1",
    *,
    cpu="4",
    memory="16Gi",
    pods=110,
    allocatable=None,
    labels=None,
    annotations=None,
    taints=(),
    zone=None,
    ready=True,
    conditions=(),
    images=None,
    status=None,
    metadata=None,
    **spec,
):
    """`allocatable` adds resources, `taints` may be strings, `images` maps an image to its size in bytes."""
    room = _quantities(allocatable, cpu=cpu, memory=memory, pods=pods)
    state = fields(
        capacity=dict(room),
        allocatable=room,
        conditions=[{"type": "Ready", "status": str(ready)}, *conditions],
        images=_listed({"names": [image], "sizeBytes": size} for image, size in (images or {}).items()),
    )
    return resource(
        "v1",
        "Node",
        name,
        labels={HOSTNAME: name, **({ZONE: zone} if zone else {}), **(labels or {})},
        annotations=annotations,
        metadata=metadata,
        spec=fields(taints=_listed(taint(t) if isinstance(t, str) else t for t in taints), **spec),
        status=state | (status or {}),
    )


# Pods


def container(name=None, *, cpu=None, memory=None, requests=None, limits=None, image=IMAGE, env=None, **rest):
    """`cpu` and `memory` are requests. `ports` may hold host port numbers, and `env` may be a dict.

    A request for an extended resource or huge pages gets the equal limit that the API server insists on.
    """
    wanted = _quantities(requests, cpu=cpu, memory=memory)
    exact = {key: value for key, value in (wanted or {}).items() if "/" in key or key.startswith("hugepages-")}
    if isinstance(env, dict):
        env = [{"name": key, "value": value} for key, value in env.items()]
    ports = _listed(host_port(port) if isinstance(port, int) else port for port in rest.pop("ports", None) or ())
    resources = fields(requests=wanted, limits=_quantities(exact | (limits or {})))
    return fields(name=name, image=image, env=env, ports=ports, **{"resources": resources, **rest})


def host_port(port, protocol="TCP", ip=None):
    return fields(containerPort=port, hostPort=port, protocol=protocol, hostIP=ip)


def _named(containers, stem):
    return [{"name": f"{stem}-{index}" if index else stem, **each} for index, each in enumerate(containers)]


def owner_reference(owner, controller=True):
    """From an object (as the server returned it, if the uid matters) or from `Kind/name`."""
    if isinstance(owner, str):
        kind, name = owner.split("/")
        group = {"Job": "batch/v1", "CronJob": "batch/v1", "Pod": "v1", "ReplicationController": "v1", "Node": "v1"}
        owner = resource(group.get(kind, "apps/v1"), kind, name)
    if "metadata" not in owner:
        return owner
    kind, name = owner["kind"], owner["metadata"]["name"]
    uid = owner["metadata"].get("uid") or str(uuid.uuid5(uuid.NAMESPACE_OID, f"{kind}/{name}"))
    return fields(api_version=owner["apiVersion"], kind=kind, name=name, uid=uid, controller=controller)


def pod(
    name="p",
    *,
    cpu=None,
    memory=None,
    requests=None,
    limits=None,
    image=IMAGE,
    ports=None,
    env=None,
    containers=None,
    sidecars=(),
    init=(),
    namespace="default",
    node=None,
    labels=None,
    annotations=None,
    owner=None,
    tolerations=(),
    affinity=None,
    spread=(),
    claims=(),
    volumes=(),
    phase=None,
    status=None,
    metadata=None,
    **spec,
):
    """A pod with one container, `main`, unless `containers` is given. On a `node` it is Running, otherwise Pending.

    `sidecars` are listed before `init`; for another order, put `container(restart_policy="Always")` in `init`.
    `affinity` is one dict or a list of them, `tolerations` may be strings, and `claims` are names of PVCs to mount.
    """
    main = container(cpu=cpu, memory=memory, requests=requests, limits=limits, image=image, ports=ports, env=env)
    starters = _named([{**each, "restartPolicy": "Always"} for each in sidecars], "sidecar") + _named(init, "init")
    if isinstance(affinity, list | tuple):
        affinity = {key: value for part in affinity for key, value in part.items()}
    mounted = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
    body = fields(
        containers=_named(containers or [main], "main"),
        init_containers=_listed(starters),
        node_name=node,
        tolerations=_listed(toleration(t) if isinstance(t, str) else t for t in tolerations),
        affinity=affinity or None,
        topology_spread_constraints=_listed(spread),
        volumes=_listed([*mounted, *volumes]),
    )
    return resource(
        "v1",
        "Pod",
        name,
        namespace,
        labels=labels,
        annotations=annotations,
        metadata=fields(owner_references=[owner_reference(owner)] if owner else None) | (metadata or {}),
        spec=body | fields(**spec),
        status={"phase": phase or ("Running" if node else "Pending"), **(status or {})},
    )


# Placement rules


def toleration(text="", **rest):
    """`key=value:Effect`. Without a value it is Exists, without an effect it covers all, and "" tolerates anything."""
    pair, _, effect = text.partition(":")
    key, equals, value = pair.partition("=")
    operator = "Equal" if equals else "Exists"
    return fields(key=key or None, operator=operator, value=value or None, effect=effect or None, **rest)


def expression(key, operator="In", *values):
    return fields(key=key, operator=operator, values=_listed(map(str, values)))


def selector(match):
    """A label selector from a dict of labels, a list of expressions, or a selector."""
    if isinstance(match, list):
        return {"matchExpressions": match}
    if not match or match.keys() & {"matchLabels", "matchExpressions"}:
        return match
    return {"matchLabels": match}


def node_term(*expressions, names=()):
    """Expressions that must all hold. `names` match `metadata.name`, as a DaemonSet's pods do."""
    by_name = [expression("metadata.name", "In", name) for name in names]
    return fields(match_expressions=_listed(expressions), match_fields=_listed(by_name))


def _as_node_term(term):
    return node_term(term) if "operator" in term else term


def node_affinity(*required, preferred=()):
    """`required` are alternatives, each a node_term or one expression. `preferred` holds (weight, term) pairs."""
    terms = [_as_node_term(term) for term in required]
    wishes = [{"weight": weight, "preference": _as_node_term(term)} for weight, term in preferred]
    return {"nodeAffinity": _rules({"nodeSelectorTerms": terms} if terms else None, wishes)}


def pod_term(match, key=HOSTNAME, **rest):
    return fields(label_selector=selector(match), topology_key=key, **rest)


def pod_affinity(*required, preferred=()):
    """`required` are pod_terms. `preferred` holds (weight, pod_term) pairs."""
    wishes = [{"weight": weight, "podAffinityTerm": term} for weight, term in preferred]
    return {"podAffinity": _rules(_listed(required), wishes)}


def pod_anti_affinity(*required, preferred=()):
    return {"podAntiAffinity": pod_affinity(*required, preferred=preferred)["podAffinity"]}


def _rules(required, preferred):
    return fields(
        requiredDuringSchedulingIgnoredDuringExecution=required,
        preferredDuringSchedulingIgnoredDuringExecution=_listed(preferred),
    )


def spread(match, key=ZONE, *, max_skew=1, when="DoNotSchedule", **rest):
    return fields(label_selector=selector(match), topology_key=key, max_skew=max_skew, when_unsatisfiable=when, **rest)


# Storage


def storage_class(name="standard", *, provisioner="csi.example.com", wait=True, zones=(), annotations=None, **rest):
    """`wait` is WaitForFirstConsumer; `zones` become allowedTopologies."""
    return resource(
        "storage.k8s.io/v1",
        "StorageClass",
        name,
        annotations=annotations,
        provisioner=provisioner,
        volume_binding_mode="WaitForFirstConsumer" if wait else "Immediate",
        allowed_topologies=[{"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}] if zones else None,
        **rest,
    )


def pvc(
    name="data",
    *,
    namespace="default",
    size="1Gi",
    storage_class=None,
    volume=None,
    modes=("ReadWriteOnce",),
    phase=None,
    labels=None,
    annotations=None,
    metadata=None,
    **spec,
):
    """With `volume`, a claim whose binding is complete."""
    bound = {"pv.kubernetes.io/bind-completed": "yes"} if volume else {}
    body = fields(access_modes=list(modes), storage_class_name=storage_class, volume_name=volume)
    return resource(
        "v1",
        "PersistentVolumeClaim",
        name,
        namespace,
        labels=labels,
        annotations=bound | (annotations or {}) or None,
        metadata=metadata,
        spec=body | fields(resources={"requests": {"storage": size}}, **spec),
        status={"phase": phase or ("Bound" if volume else "Pending")},
    )


def pv(
    name="pv1",
    *,
    size="1Gi",
    storage_class=None,
    claim=None,
    zone=None,
    node=None,
    driver="csi.example.com",
    modes=("ReadWriteOnce",),
    phase=None,
    labels=None,
    metadata=None,
    **spec,
):
    """A CSI volume, unless `driver` is None. `zone` or `node` pins it. `claim` is `[namespace/]name`."""
    pins = [expression(key, "In", value) for key, value in ((ZONE, zone), (HOSTNAME, node)) if value]
    claim_namespace, _, claim_name = (claim or "").rpartition("/")
    body = fields(
        capacity={"storage": size},
        access_modes=list(modes),
        storage_class_name=storage_class,
        csi={"driver": driver, "volumeHandle": name} if driver else None,
        claim_ref={"namespace": claim_namespace or "default", "name": claim_name} if claim else None,
        node_affinity={"required": {"nodeSelectorTerms": [node_term(*pins)]}} if pins else None,
    )
    status = {"phase": phase or ("Bound" if claim else "Available")}
    spec = body | fields(**spec)
    return resource("v1", "PersistentVolume", name, labels=labels, metadata=metadata, spec=spec, status=status)


def csi_node(name, limits):
    """`limits` maps a driver to the number of volumes that the node can attach, or to None for no limit."""
    drivers = [
        fields(name=driver, nodeID=name, allocatable=None if count is None else {"count": count})
        for driver, count in limits.items()
    ]
    return resource("storage.k8s.io/v1", "CSINode", name, spec={"drivers": drivers})


# Policy


def priority_class(name, value, **rest):
    return resource("scheduling.k8s.io/v1", "PriorityClass", name, value=value, **rest)


def quota(name="quota", hard=None, *, namespace="default", used=None, **spec):
    """With `used`, the quota has a status, as if its controller had run; resources not named there are at zero."""
    hard = _quantities(hard) or {}
    status = None if used is None else {"hard": hard, "used": _quantities(dict.fromkeys(hard, 0) | used)}
    return resource("v1", "ResourceQuota", name, namespace, spec=fields(hard=hard, **spec), status=status)


def limit_range(name="limits", *, namespace="default", type="Container", **item):
    """One item, from `default=`, `default_request=`, `min=`, `max=` and `max_limit_request_ratio=`."""
    return resource("v1", "LimitRange", name, namespace, spec={"limits": [fields(type=type, **item)]})


def pdb(name, match, *, allowed=0, namespace="default"):
    status = {"disruptionsAllowed": allowed, "currentHealthy": 1 + allowed, "desiredHealthy": 1, "expectedPods": 1}
    spec = fields(selector=selector(match), min_available=1)
    return resource("policy/v1", "PodDisruptionBudget", name, namespace, spec=spec, status=status)


def service(name, match, *, namespace="default"):
    return resource("v1", "Service", name, namespace, spec=fields(selector=match, clusterIP="None"))


def config_map(name, data, *, namespace="default", **rest):
    return resource("v1", "ConfigMap", name, namespace, data=data, **rest)


# Workloads. Each takes a pod(...) as its template; the pod's labels, or app=NAME, become the selector.


def _workload(kind, name, template, *, namespace=None, owner=None, labels=None, status=None, metadata=None, **spec):
    template = template or pod()
    meta = template["metadata"]
    match = meta.get("labels") or {"app": name}
    body = {"metadata": fields(labels=match, annotations=meta.get("annotations")), "spec": template["spec"]}
    return resource(
        "batch/v1" if kind == "Job" else "apps/v1",
        kind,
        name,
        namespace or meta["namespace"],
        labels=labels,
        metadata=fields(owner_references=[owner_reference(owner)] if owner else None) | (metadata or {}),
        spec=fields(selector=None if kind == "Job" else selector(match), template=body) | fields(**spec),
        status=status,
    )


def deployment(name="web", template=None, *, replicas=1, **rest):
    return _workload("Deployment", name, template, replicas=replicas, **rest)


def replica_set(name="web", template=None, *, replicas=1, **rest):
    return _workload("ReplicaSet", name, template, replicas=replicas, **rest)


def stateful_set(name="db", template=None, *, replicas=1, **rest):
    return _workload("StatefulSet", name, template, replicas=replicas, **{"service_name": name, **rest})


def daemon_set(name="agent", template=None, **rest):
    return _workload("DaemonSet", name, template, **rest)


def job(name="batch", template=None, **rest):
    template = template or pod()
    return _workload("Job", name, {**template, "spec": {"restartPolicy": "Never", **template["spec"]}}, **rest)
