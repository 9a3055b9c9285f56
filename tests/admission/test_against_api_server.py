"""Admission against the real API server's dry run, on seeded random quotas, limit ranges and pods."""

import random
from collections import Counter
from dataclasses import replace

import msgspec
import pytest

from kubectl_explain_sched import admission
from kubectl_explain_sched.admission import refusals as r
from kubectl_explain_sched.admission.messages import parse_refusals
from kubectl_explain_sched.model.quantity import amounts
from tests.support import objects as o
from tests.support.clusters import cluster_of, typed
from tests.support.kube_api import ApiError
from tests.support.plane import ControlPlane

GPU, PAGES = "example.com/gpu", "hugepages-2Mi"
SIZES = {
    "cpu": ["100m", "250m", "0.5", "1", "1100m", "2", "4"],
    "memory": ["64Mi", "500M", "512Mi", "1Gi", "1.5Gi", "4Gi", "8e9"],
    "ephemeral-storage": ["100Mi", "1Gi", "2Gi", "5Gi", "10Gi", "20Gi", "40Gi"],
}
HARD = {
    **{
        f"{side}{name}": [*SIZES[name][3:], top]
        for side in ("", "requests.", "limits.")
        for name, top in (("cpu", "40"), ("memory", "100Gi"), ("ephemeral-storage", "1Ti"))
    },
    **dict.fromkeys(("pods", "count/pods", f"requests.{GPU}", f"limits.{GPU}", GPU, "services"), ("0", "1", "2", "5")),
    **dict.fromkeys((PAGES, f"requests.{PAGES}"), ("0", "2Mi", "8Mi")),
}
SCOPES = ["Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "CrossNamespacePodAffinity", "PriorityClass"]


def classes(with_default):
    runtime = {"api_version": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "sandbox"}
    scheduling = {"nodeSelector": {"pool": "safe"}, "tolerations": [o.toleration("safe:NoSchedule")]}
    return [
        o.priority_class("high", 1000),
        o.priority_class("meek", 10, preemption_policy="Never", global_default=with_default),
        o.resource(name="heavy", overhead={"podFixed": {"cpu": "250m", "memory": "120Mi"}}, **runtime),
        o.resource(name="apart", scheduling=scheduling, **runtime),
    ]


def random_limit_range(rng, namespace):
    items = []
    for scope in rng.choice([["Container"], ["Container"], ["Pod"], ["Container", "Pod"]]):
        item = {"type": scope}
        for name in rng.sample(sorted(SIZES), rng.randint(1, 2)):
            ladder = [SIZES[name][index] for index in sorted(rng.choices(range(7), k=4))]
            for field, value in zip(("min", "defaultRequest", "default", "max"), ladder, strict=True):
                if rng.random() < (0.25 if field in ("min", "max") else 0.6 * (scope == "Container")):
                    item.setdefault(field, {})[name] = value
            if rng.random() < 0.2 and not (name in item.get("min", ()) and name in item.get("max", ())):
                item.setdefault("maxLimitRequestRatio", {})[name] = rng.choice(["1", "1100m", "2", "4"])
        items.append(item)
    return o.resource("v1", "LimitRange", "limits", namespace, spec={"limits": items})


def random_quota(rng, name, namespace):
    scope, spec, names = rng.choice([None, None, None, None, *SCOPES]), {}, sorted(HARD)
    if scope:
        names = ["pods"] if scope == "BestEffort" else ["pods", "cpu", "limits.cpu", "requests.memory", "limits.memory"]
        operator = rng.choice(["In", "NotIn", "Exists", "DoesNotExist"]) if scope == "PriorityClass" else "Exists"
        values = rng.sample(["high", "meek"], rng.randint(1, 2)) if "In" in operator else None
        selector = {"matchExpressions": [o.fields(scope_name=scope, operator=operator, values=values)]}
        spec = {"scopes": [scope]} if operator == "Exists" and rng.random() < 0.5 else {"scope_selector": selector}
        if "scope_selector" in spec and scope == "PriorityClass" and rng.random() < 0.3:
            spec["scopes"] = ["NotTerminating"]
    hard = {key: rng.choice(HARD[key]) for key in rng.sample(names, rng.randint(1, min(3, len(names))))}
    quota = o.quota(name, hard, namespace=namespace, **spec)
    if rng.random() < 0.95:
        used = {key: rng.choice(["0", "0", HARD[key][0], HARD[key][1]]) for key in hard if rng.random() < 0.97}
        quota["status"] = {"hard": hard, "used": used}
    return quota


def random_resources(rng, names, chance):
    requests, limits = {}, {}
    for name in names:
        low, high = sorted(rng.choices(range(6), k=2), reverse=rng.random() < 0.03)
        if rng.random() < chance:
            requests[name] = "0" if rng.random() < 0.04 else SIZES[name][low]
        if rng.random() < chance:
            limits[name] = SIZES[name][rng.choice([low, high])]
    return {"requests": requests, "limits": limits}


def random_container(rng, chance, port):
    resources = random_resources(rng, ["cpu", "memory", *["ephemeral-storage"] * (rng.random() < 0.2)], chance)
    if rng.random() < 0.1:
        resources[rng.choice(["limits"] * 5 + ["requests"])][GPU] = rng.choice(["1", "2"])
    if rng.random() < 0.08 and "memory" in resources["limits"]:
        resources["limits"][PAGES] = "4Mi"
    return o.container(resources=resources, ports=[{"containerPort": port}] if rng.random() < 0.3 else None)


def random_pod(rng, namespace):
    chance, ports = rng.choice([0, 0.5, 0.9, 1]), iter(range(8000, 8010))

    def some(*counts):
        return [random_container(rng, chance, next(ports)) for _ in range(rng.choice(counts))]

    def seldom(*values):
        return rng.choice(values) if rng.random() < 0.2 else None

    keys = rng.choice([{}, {"match_label_keys": ["rev", "absent"]}, {"mismatch_label_keys": ["rev"]}])
    reach = rng.choice([{}, {}, {"namespaces": [namespace]}, {"namespace_selector": {}}])
    term = o.pod_term({"app": "web"}, **keys, **reach)
    init = [each | ({"restartPolicy": "Always"} if rng.random() < 0.5 else {}) for each in some(0, 0, 1, 2)]
    return o.pod(
        namespace=namespace,
        labels={"app": "web", "rev": "7"},
        containers=some(1, 1, 2),
        init=init,
        resources=random_resources(rng, ["cpu", "memory"], 0.6) if rng.random() < 0.12 else None,
        affinity=seldom(o.pod_anti_affinity(term), o.pod_affinity(preferred=[(5, term)])),
        spread=seldom([o.spread({"app": "web"}, match_label_keys=["rev"])]) or (),
        tolerations=seldom([""], ["safe"], ["node.kubernetes.io/not-ready:NoExecute"], ["safe=yes:NoSchedule"]) or (),
        host_network=seldom(True),
        node_selector=seldom({"pool": "safe"}, {"pool": "web"}),
        active_deadline_seconds=seldom(60),
        priority_class_name=seldom("high", "high", "high", "meek", "system-node-critical", "absent"),
        priority=seldom(*[None] * 8, 0, 1000),
        runtime_class_name=seldom("heavy", "heavy", "heavy", "apart", "apart", "absent"),
    )


def dry_run(plane, pod):
    """The pod as it would be stored, or the refusal's message."""
    try:
        return plane.api("POST", f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods?dryRun=All", pod)
    except ApiError as error:
        return error.message


def load(plane, objects):
    """Admission reads from caches that trail the store, each in order: so change one object of each kind last."""
    ranged, counted = o.pod(namespace="ranged"), o.pod(namespace="counted")
    marks = plane.create(
        o.limit_range(namespace="ranged", default={"cpu": "1"}), o.quota("q", {"pods": 1}, namespace="counted", used={})
    )
    plane.wait_for(lambda: all(isinstance(dry_run(plane, each), dict) for each in (ranged, counted)), "the first marks")
    stored = plane.create(*objects)
    plane.patch(marks[0], spec={"limits": [{"type": "Pod", "min": {"cpu": "1"}}]})
    plane.patch(marks[1], status={"used": {"pods": "1"}})
    plane.wait_for(lambda: all(isinstance(dry_run(plane, each), str) for each in (ranged, counted)), "the last marks")
    classy = o.pod(priority_class_name="meek", runtime_class_name="apart")
    plane.wait_for(lambda: isinstance(dry_run(plane, classy), dict), "the classes")
    return stored


def comparable(value, key=None):
    """A spec with its quantities as numbers, however they are spelt."""
    if key in ("requests", "limits", "overhead"):
        return amounts(value)
    if isinstance(value, msgspec.Struct):
        return {name: comparable(each, name) for name, each in msgspec.structs.asdict(value).items()}
    return [comparable(each) for each in value] if isinstance(value, list | tuple) else value


def anonymous(refusal):
    """What of a refusal the API server's message also holds."""
    match refusal:
        case r.OutOfRange():
            return replace(refusal, limit_range="", container=refusal.container and "")
        case r.RatioTooHigh():
            ratio = refusal.ratio and round(refusal.ratio, 6)
            return replace(refusal, limit_range="", container=refusal.container and "", ratio=ratio)
        case r.RequestAboveLimit():
            return replace(refusal, limit_range=None, container=refusal.container and "", defaulted="limits")
        case r.Invalid(path="spec.priority") | r.Invalid(path="spec.nodeSelector.pool"):
            return refusal.path
        case r.Denied(by="other") if "integer value of priority" in refusal.message:
            return "spec.priority"
        case r.Denied(by="other") if "conflict: runtimeClass" in refusal.message:
            return "spec.nodeSelector.pool"
        case r.Invalid():
            return "invalid"
    return refusal


def by_check(refusals):
    """The sets that one answer may hold: the API server stops at the first check that fails, in any one quota."""
    checks = {}
    for each in refusals:
        seen = anonymous(each)
        if isinstance(each, r.MissingClass) or seen in ("spec.priority", "spec.nodeSelector.pool"):
            check = (0, seen)
        elif isinstance(each, r.Invalid | r.RequestAboveLimit):
            check = (1, None)
        elif isinstance(each, r.OutOfRange | r.RatioTooHigh):
            check = (2, None)
        else:
            check = (4 if isinstance(each, r.QuotaExceeded) else 3, (each.quota, type(each)))
        checks.setdefault(check, set()).add(seen)
    first = min((order for order, _ in checks), default=None)
    return [found for (order, _), found in checks.items() if order == first]


def compare(plane, seed, namespaces, pods):
    rng = random.Random(seed)
    names = [f"team-{number}" for number in range(namespaces)]
    policy = classes(with_default=seed % 2 == 0)
    for name in names:
        policy += [o.namespace(name), *[random_limit_range(rng, name)] * (rng.random() < 0.6)]
        policy += [random_quota(rng, f"quota-{number}", name) for number in range(rng.choice([0, 1, 1, 2]))]
    stored = load(plane, policy)
    # LimitRanges as they were written, so that the defaults of their own fields are put to the test too.
    objects = [given if given["kind"] == "LimitRange" else kept for given, kept in zip(policy, stored, strict=True)]
    cluster = cluster_of(*objects, version=plane.version)
    outcomes = Counter()
    for pod in (random_pod(rng, name) for name in names for _ in range(pods)):
        real, ours = dry_run(plane, pod), admission.admit(typed(pod), cluster, written=True)
        context = (pod, [each for each in policy if each["metadata"].get("namespace") == pod["metadata"]["namespace"]])
        if isinstance(real, str):
            refused = parse_refusals(real)
            assert set(map(anonymous, refused)) in by_check(ours.refusals), (real, context)
            outcomes.update({type(each).__name__ for each in refused})
        else:
            assert ours.refusals == (), context
            assert admission.admit(ours.pod, cluster) == ours, context
            assert comparable(ours.pod.spec) == comparable(typed(real).spec), context
            assert admission.qos_class(ours.pod, cluster.release) == real["status"]["qosClass"], context
            assert admission.admit(typed(real), cluster) == admission.Admission(typed(real)), context
            outcomes["admitted"] += 1
    print(f"{plane.version}, seed {seed}: {namespaces * pods} pods agree: {dict(outcomes.most_common())}")
    return outcomes


def test_admission_agrees_with_the_dry_run(plane):
    outcomes = compare(plane, seed=2, namespaces=40, pods=10)
    common = ("admitted", "QuotaExceeded", "QuotaRequiresValue", "OutOfRange", "RatioTooHigh", "RequestAboveLimit")
    assert all(outcomes[name] >= 5 for name in common), outcomes


@pytest.mark.slow
@pytest.mark.parametrize(("version", "seed"), [("1.34.3", 10), ("1.34.3", 11), ("1.32.3", 12), ("1.29.4", 13)])
def test_admission_agrees_with_the_dry_run_at_length(version, seed):
    with ControlPlane(version, scheduler=False) as plane:
        outcomes = compare(plane, seed, namespaces=200, pods=15)
    assert len(outcomes) == 10 and min(outcomes.values()) >= 5, outcomes
