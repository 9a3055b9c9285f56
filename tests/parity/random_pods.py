"""Random pods: those already on nodes, those promised a node, and the probes."""

from tests.parity.dice import GPU, HUGE_PAGES, IMAGES, NAMESPACES, NODE_LABELS, POD_LABELS, TOPOLOGY_KEYS, ZONES
from tests.support import objects as o

PARKING_SCHEDULER = "parking"
TAINTS = ("spot=yes:NoSchedule", "gpu:NoSchedule", "drain=now:NoExecute")
SOFT_TAINTS = ("old=1:PreferNoSchedule", "slow:PreferNoSchedule", "spot=yes:PreferNoSchedule")
_TOLERATIONS = (*TAINTS, *SOFT_TAINTS, "", "spot", "spot=no", "drain:NoSchedule", "node.kubernetes.io/unschedulable")
_MILLICORES = (None, 0, 50, 100, 250, 333, 500, 1000, 1500)
_MEBIBYTES = (None, 0, 64, 200, 512, 777, 1024, 3072)
_PRIORITIES = (-10, 0, 0, 10, 100, 1000)
_OWNERS = ("ReplicaSet/web", "StatefulSet/db", "ReplicationController/etl", "ReplicaSet/gone", "Job/batch")
_LONG_AGO = "2020-01-01T00:00:00Z"


def _amounts(dice, scale=1):
    cpu, memory = dice.choice(_MILLICORES), dice.choice(_MEBIBYTES)
    return o.fields(
        cpu=cpu if cpu is None else f"{cpu * scale}m", memory=memory if memory is None else f"{memory * scale}Mi"
    )


def _container(dice, ports, scale=1):
    requests = _amounts(dice, scale)
    for name, amounts in ((GPU, (0, 1, 1, 2)), ("ephemeral-storage", ("1Gi", "6Gi")), (HUGE_PAGES, ("64Mi", "256Mi"))):
        if requests and dice.chance(0.12, "pressure"):
            requests[name] = dice.choice(amounts)
    held = []
    if ports and dice.chance(0.4, "ports"):
        address = dice.maybe(0.4, "0.0.0.0", "127.0.0.1", "127.0.0.2", "::")
        held = [o.host_port(ports.pop(), dice.choice(("TCP", "TCP", "TCP", "UDP")), address)]
    image = dice.choice((*IMAGES, "tools", "registry.example:5000/big", "absent:1"))
    # A limit alone becomes the request.
    amounts = {"limits": requests} if dice.chance(0.1) else {"requests": requests}
    return o.container(image=image, ports=held, **amounts)


def _pod_level(dice, containers):
    """The API server wants at least what the containers ask for."""
    asked = [each["resources"].get("limits", {}) | each["resources"].get("requests", {}) for each in containers]
    requests = {}
    for name, unit, extra in dice.some((("cpu", "m", (0, 700)), ("memory", "Mi", (0, 900)))):
        requests[name] = (
            f"{sum(int(each.get(name, '0').removesuffix(unit)) for each in asked) + dice.choice(extra)}{unit}"
        )
    return {"requests": requests}


def _shape(dice, scale):
    if dice.crowded:
        return {"cpu": dice.choice(("500m", "1", "1", "1", "2"))}
    ports = dice.sample((80, 443), 2)
    containers = [_container(dice, ports, scale), *(_container(dice, ports) for _ in dice.times(0.2))]
    init = [
        _container(dice, ports, dice.choice((1, 2))) | o.fields(restart_policy=dice.maybe(0.5, "Always"))
        for _ in dice.times(0.25, most=3)
    ]
    pod_level = _pod_level(dice, containers + init) if dice.minor >= 34 and dice.chance(0.15) else None
    overhead = dice.maybe(0.1, {"cpu": "250m"}, {"cpu": "100m", "memory": "120Mi"})
    return {"containers": containers, "init": init, "resources": pod_level, "overhead": overhead}


def node_expression(dice):
    key, values = dice.choice([*NODE_LABELS.items(), (o.ZONE, ZONES), (o.HOSTNAME, dice.nodes)])
    operator = dice.choice(("In", "In", "In", "NotIn", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"))
    if operator in ("Gt", "Lt"):
        return o.expression(dice.choice(("rack", "rack", "pool")), operator, dice.randint(1, 4))
    return o.expression(key, operator, *(dice.some(values) if operator.endswith("In") else ()))


def _node_term(dice):
    if dice.chance(0.08):
        return dice.choice(({}, {"matchFields": [o.expression("metadata.name", "NotIn", dice.choice(dice.nodes))]}))
    return o.node_term(*(node_expression(dice) for _ in dice.times(1)))


def _named_term(dice):
    names = dice.some([*dice.nodes, "absent"], 2 if dice.chance(0.3) else 1)
    return o.node_term(*(node_expression(dice) for _ in dice.times(0.2)), names=names)


def _node_affinity(dice):
    required = [_named_term(dice) for _ in dice.times(0.2, "node affinity", most=4)]
    required += [_node_term(dice) for _ in dice.times(0.1 if required else 0.3, "node affinity")]
    preferred = [(dice.randint(1, 100), _node_term(dice)) for _ in dice.times(0.3, most=4)]
    return o.node_affinity(*required, preferred=preferred) if required or preferred else {}


def pod_selector(dice):
    """Never about `rev`, which is kept for matchLabelKeys: the API server refuses a key that is in both."""
    if dice.chance(0.08):
        return dice.choice(({}, {}, None))
    keys = dice.some(("app", "tier"), dice.choice((1, 1, 2)))
    if dice.chance(0.7):
        return {key: dice.choice(POD_LABELS[key]) for key in keys}
    operators = [dice.choice(("In", "In", "NotIn", "Exists", "DoesNotExist")) for _ in keys]
    return [
        o.expression(key, operator, *(dice.some(POD_LABELS[key]) if operator.endswith("In") else ()))
        for key, operator in zip(keys, operators, strict=True)
    ]


def _pod_term(dice):
    match = pod_selector(dice)
    by_label = dice.maybe(0.2, "match_label_keys", "mismatch_label_keys") if match is not None else None
    return o.pod_term(
        match,
        dice.choice(TOPOLOGY_KEYS),
        namespaces=dice.some(NAMESPACES) if dice.chance(0.15) else None,
        namespace_selector=dice.maybe(0.2, {}, o.selector({"team": "data"}), o.selector({"team": "web"})),
        **({by_label: ["rev"]} if by_label else {}),
    )


def _pod_affinities(dice, likelihood):
    for build in (o.pod_affinity, o.pod_anti_affinity):
        required = [_pod_term(dice) for _ in dice.times(likelihood, "pod affinity")]
        preferred = [(dice.randint(1, 100), _pod_term(dice)) for _ in dice.times(likelihood, "pod affinity", 3)]
        if required or preferred:
            yield build(*required, preferred=preferred)


def _spread(dice, labels):
    for when in ("DoNotSchedule", "ScheduleAnyway"):
        for key in dice.some((o.HOSTNAME, o.ZONE, "rack")) if dice.chance(0.45, "spread") else ():
            match = {"app": labels["app"]} if "app" in labels and dice.chance(0.6) else pod_selector(dice)
            yield o.spread(
                match,
                key,
                when=when,
                max_skew=dice.choice((1, 1, 1, 2, 3)),
                min_domains=dice.maybe(0.25, 2, 3, 5) if when == "DoNotSchedule" else None,
                node_affinity_policy=dice.maybe(0.3, "Honor", "Ignore"),
                node_taints_policy=dice.maybe(0.4, "Honor", "Honor", "Ignore"),
                match_label_keys=dice.maybe(0.2, ["rev"]) if match is not None else None,
            )


def _resize_status(dice, pod):
    """What a kubelet reports while the containers do not yet have what the spec asks for."""
    for field, statuses in (("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")):
        pod["status"][statuses] = [
            {"name": each["name"], "image": each["image"], "imageID": "", "ready": True, "restartCount": 0}
            | o.fields(resources=dice.maybe(0.8, {"requests": _amounts(dice)}), allocated_resources=_amounts(dice))
            for each in pod["spec"].get(field, ())
        ]
    if reason := dice.maybe(0.6, "Infeasible", "Deferred"):
        pod["status"]["conditions"] = [{"type": "PodResizePending", "status": "True", "reason": reason}]


def _common(dice, scale, affinity_likelihood):
    return {
        "labels": dice.labels(POD_LABELS, 0.8),
        "priority": dice.choice(_PRIORITIES),
        "affinity": list(_pod_affinities(dice, affinity_likelihood)),
        **_shape(dice, scale),
    }


def resident(dice, name, node, minute, storage):
    """Start times differ within a node, because upstream's order of otherwise equal victims is arbitrary."""
    namespace = dice.namespace()
    pod = o.pod(
        name,
        namespace=namespace,
        node=node,
        volumes=storage.volumes_for(namespace, resident=True),
        phase=dice.maybe(0.1, "Succeeded", "Failed", "Pending"),
        status={"startTime": f"2020-01-01T00:{minute:02}:00Z"},
        **_common(dice, 1, 0.12),
    )
    if dice.chance(0.15):
        _resize_status(dice, pod)
    if pod["status"]["phase"] == "Running" and dice.chance(0.15):
        pod["metadata"]["deletionTimestamp"] = _LONG_AGO
        if reason := dice.maybe(0.8, "PreemptionByScheduler", "PreemptionByScheduler", "EvictionByEvictionAPI"):
            mark = {"type": "DisruptionTarget", "status": "True", "reason": reason}
            pod["status"].setdefault("conditions", []).append(mark)
    return pod


def nominee(dice, name):
    """A pod that keeps its nomination for good: it fits nowhere, and a pod that may not preempt is left as it is."""
    return o.pod(
        name,
        namespace=dice.namespace(),
        scheduler_name=PARKING_SCHEDULER,
        node_selector={"parked": "forever"},
        preemption_policy="Never",
        status={"nominatedNodeName": dice.choice(dice.nodes)},
        **_common(dice, 2, 0.3),
    )


def probe(dice, name, storage, device_claims):
    namespace = dice.namespace()
    common = _common(dice, dice.choice((2, 3, 5)) if dice.chance(0.7, "pressure") else 1, 0.35)
    common["affinity"].append(_node_affinity(dice))
    common["priority"] = dice.choice((*_PRIORITIES, 100, 1000, 5000))
    if dice.crowded:
        common |= {"cpu": dice.choice(("500m", "1", "2", "3", "4")), "priority": dice.choice((10, 100, 1000, 5000))}
    claims = (
        dice.some(device_claims) if device_claims and namespace == "default" and dice.chance(0.3, "devices") else ()
    )
    return o.pod(
        name,
        namespace=namespace,
        owner=dice.maybe(0.3, *_OWNERS),
        tolerations=dice.some(_TOLERATIONS, 4) if dice.chance(0.5) else (),
        node_selector=dice.labels(NODE_LABELS, 0.4) if dice.chance(0.2, "node affinity") else None,
        spread=list(_spread(dice, common["labels"])),
        volumes=storage.volumes_for(namespace, probe=name),
        resource_claims=[{"name": claim, "resourceClaimName": claim} for claim in claims] or None,
        preemption_policy=dice.maybe(0.08, "Never"),
        status=o.fields(nominated_node_name=dice.maybe(0.12, *dice.nodes)),
        **common,
    )
