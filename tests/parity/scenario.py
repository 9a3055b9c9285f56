"""A random cluster, a scheduler profile and pods to probe them with, all from one seed."""

from dataclasses import dataclass

from tests.parity import random_pods, random_profiles
from tests.parity.dice import GPU, HUGE_PAGES, IMAGES, NAMESPACES, NODE_LABELS, POD_LABELS, ZONES, Dice
from tests.parity.random_storage import Storage
from tests.support import objects as o

PROBES = 40
_DEVICES = "resource.k8s.io/v1"


@dataclass(frozen=True)
class Scenario:
    objects: list[dict]
    profile: dict
    probes: list[dict]


def scenario(seed, version):
    dice = Dice(seed, version)
    storage = Storage(dice)
    objects = [o.namespace(name, labels) for name, labels in NAMESPACES.items() if name != "default"]
    objects += [_node(dice, name) for name in dice.nodes]
    for node in dice.nodes:
        minutes = dice.sample(
            range(8), dice.randint(3, 6) if dice.crowded else dice.randint(0, 6 if len(dice.nodes) < 8 else 3)
        )
        objects += [random_pods.resident(dice, f"{node}-{minute}", node, minute, storage) for minute in minutes]
    nominees = range(len(dice.nodes)) if dice.chance(0.5, "pod affinity") else dice.times(0.5, most=3)
    objects += [random_pods.nominee(dice, f"nominee-{index}") for index in nominees]
    objects += [*_owners(dice), *_budgets(dice)]
    devices = list(_devices(dice)) if dice.minor >= 34 and dice.uses("devices") else []
    claims = [each["metadata"]["name"] for each in devices if each["kind"] == "ResourceClaim"]
    probes = [random_pods.probe(dice, f"probe-{i}", storage, claims and [*claims, "absent"]) for i in range(PROBES)]
    return Scenario([*objects, *devices, *storage.objects], random_profiles.profile(dice, seed), probes)


def _node(dice, name):
    extras = {GPU: dice.maybe(0.5, 0, 1, 2, 4), HUGE_PAGES: dice.maybe(0.5, "128Mi", "1Gi")}
    taints = dice.some(random_pods.TAINTS) if dice.chance(0.45, "taints") else []
    taints += dice.some(random_pods.SOFT_TAINTS, 3) if dice.chance(0.35) else []
    return o.node(
        name,
        cpu="4" if dice.crowded else dice.choice(("2", "3920m", "4", "8", "16")),
        memory=dice.choice(("4Gi", "7777777Ki", "16Gi", "32G")),
        pods=dice.randint(2, 5) if dice.chance(0.25, "pressure") else 110,
        allocatable=extras | {"ephemeral-storage": dice.maybe(0.8, "10Gi", "100Gi")},
        zone=dice.maybe(0.88, *ZONES),
        labels=dice.labels(NODE_LABELS, 0.8) | ({o.HOSTNAME: f"host-{name}"} if dice.chance(0.05) else {}),
        taints=taints,
        unschedulable=dice.chance(0.15, "taints") or None,
        ready=dice.chance(0.95),
        images={image: size for image, size in IMAGES.items() if dice.chance(0.35)},
    )


def _owners(dice):
    """What the default spread constraints take their selector from."""
    yield o.replica_set("web", o.pod(labels={"app": "web"}))
    yield o.stateful_set("db", o.pod(labels={"app": "db", "tier": "back"}))
    template = {"metadata": {"labels": {"app": "etl"}}, "spec": o.pod()["spec"]}
    yield o.resource("v1", "ReplicationController", "etl", "default", spec={"template": template})
    for index in dice.times(0.7, most=4):
        yield o.service(f"service-{index}", dice.labels(POD_LABELS, 0.4) or None, namespace=dice.namespace())


def _budgets(dice):
    for index in range(3) if dice.crowded else dice.times(0.7, most=4):
        allowed = dice.choice((0, 0, 1, 2))
        match = {} if dice.chance(0.15) else random_pods.pod_selector(dice)
        budget = o.pdb(f"budget-{index}", match, allowed=allowed, namespace=dice.namespace())
        if dice.chance(0.3):
            leaving = (f"{node}-{minute}" for node in dice.nodes for minute in dice.some(range(8), 4))
            budget["status"]["disruptedPods"] = dict.fromkeys(leaving, "2020-01-01T00:00:00Z")
        yield budget


def _devices(dice):
    """Only claims whose fate needs no allocator: those of a missing class, and those already allocated."""

    def claim(name, device_class, **status):
        spec = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": device_class}}]}}
        return o.resource(_DEVICES, "ResourceClaim", name, "default", spec=spec, status=o.fields(**status))

    yield o.resource(_DEVICES, "DeviceClass", "gpu", spec={})
    yield claim("classless", "absent")
    for index in range(4):
        term = dice.choice(
            (o.node_term(names=[dice.choice(dice.nodes)]), o.node_term(random_pods.node_expression(dice)))
        )
        result = {"request": "gpu", "driver": "gpu.example.com", "pool": "pool", "device": f"gpu-{index}"}
        allocation = o.fields(
            devices={"results": [result]}, node_selector=dice.maybe(0.8, {"nodeSelectorTerms": [term]})
        )
        holder = {"resource": "pods", "name": "holder", "uid": "00000000-0000-0000-0000-000000000001"}
        yield claim(f"allocated-{index}", "gpu", allocation=allocation, reserved_for=dice.maybe(0.5, [holder]))
