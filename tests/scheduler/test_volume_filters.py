"""Claims, volumes and devices."""

import pytest

from kubectl_explain_sched.model import kinds
from kubectl_explain_sched.model.quantity import GI
from kubectl_explain_sched.scheduler.blockers import VolumeLimit
from tests.scheduler.replaying import CREATED, feasible, kinds_of, replayed, said, scores
from tests.support.objects import ZONE, csi_node, node, pod, pv, pvc, resource, storage_class

DRIVER = "csi.example.com"
NODES = (node("a1", zone="a"), node("b1", zone="b"))
USER = pod(claims=["data"], metadata=CREATED)
LOCAL = storage_class("local", provisioner="kubernetes.io/no-provisioner")
SCRATCH = {
    "name": "tmp",
    "ephemeral": {"volumeClaimTemplate": {"spec": {"resources": {"requests": {"storage": "1Gi"}}}}},
}


def driver(**spec):
    return resource("storage.k8s.io/v1", "CSIDriver", DRIVER, spec=spec)


def capacity(zone, size, **rest):
    body = {"storage_class_name": "standard", "node_topology": {"matchLabels": {ZONE: zone}}, "capacity": size}
    return resource("storage.k8s.io/v1", "CSIStorageCapacity", zone, "default", **body, **rest)


def test_a_bound_volume_names_its_claim_and_its_zone():
    (blocker,) = replayed(USER, *NODES, pvc(volume="pv1"), pv(zone="a")).blockers("b1")
    ((unmet,),) = blocker.terms
    assert (blocker.claim.name, blocker.volume.name, unmet.requirement.values, unmet.actual) == (
        "data",
        "pv1",
        ("a",),
        "b",
    )


def test_a_zone_label_lets_pass_a_node_without_any():
    labelled = pv(labels={"failure-domain.beta.kubernetes.io/zone": "a__c"})
    assert feasible(USER, *NODES, node("bare"), pvc(volume="pv1"), labelled) == ["a1", "bare"]


@pytest.mark.parametrize(
    ("objects", "why"),
    [
        pytest.param([], "missing"),
        pytest.param([pvc(volume="pv1")], "volume-missing"),
        pytest.param([pvc(volume="pv1", phase="Lost"), pv()], "lost"),
        pytest.param([pvc(metadata={"deletionTimestamp": "2026-01-02T03:04:00Z"})], "deleting"),
        pytest.param([pvc(storage_class="")], "no-class"),
        pytest.param([pvc(storage_class="gone")], "class-missing"),
        pytest.param([pvc(storage_class="standard"), storage_class(wait=False)], "immediate"),
        pytest.param([pvc(volume_name="pv1"), pv()], "pre-bound"),
    ],
)
def test_a_claim_that_cannot_be_used_refuses_the_whole_pod_and_nodes_keep_their_blockers(objects, why):
    result = replayed(USER, node(), node("n2", unschedulable=True), *objects)
    assert ([each.why for each in result.pod_blockers], result.feasible) == ([why], [])
    assert kinds_of(result.blockers("n2")) == ["Cordoned"]


@pytest.mark.parametrize(
    ("objects", "unread"),
    [
        pytest.param([], kinds.CLAIM),
        pytest.param([pvc(volume="pv1")], kinds.VOLUME),
        pytest.param([pvc(storage_class="local"), LOCAL], kinds.VOLUME),
        pytest.param([pvc(storage_class="standard")], kinds.STORAGE_CLASS),
        pytest.param([pvc(volume="pv1"), pv()], kinds.CSI_NODE),
        pytest.param([pvc(storage_class="standard"), storage_class()], kinds.CSI_DRIVER),
        pytest.param(
            [pvc(storage_class="standard"), storage_class(), driver(storageCapacity=True)], kinds.CSI_CAPACITY
        ),
    ],
)
def test_a_kind_that_was_not_read_is_a_gap_and_never_not_found(objects, unread):
    result = replayed(USER, node(), *objects, unread=[unread])
    assert (result.pod_blockers, result.blockers("n1"), result.undetermined) == ([], [], True)
    assert {gap.what for gap in result.gaps} == {unread.resource}


def test_unread_storage_does_not_matter_to_a_pod_without_volumes():
    result = replayed(pod(), node(), unread=set(kinds.ALL) - {kinds.POD, kinds.NODE})
    assert (result.gaps, result.undetermined) == ((), False)


def test_two_claims_never_take_the_same_volume_and_the_smaller_chooses_first():
    claims = (pvc("big", size="5Gi", storage_class="local"), pvc("small", storage_class="local"))
    sizes = {"x": ("a1", "5Gi"), "y": ("a1", "1Gi"), "z": ("b1", "5Gi")}
    volumes = [pv(name, node=host, size=size, storage_class="local") for name, (host, size) in sizes.items()]
    result = replayed(pod(claims=["big", "small"]), *NODES, LOCAL, *claims, *volumes)
    assert result.feasible == ["a1"]
    assert [(each.claim.name, each.why) for each in result.blockers("b1")] == [("big", "no-provisioner")]


def test_a_volume_reserved_for_the_claim_is_the_only_one_it_takes():
    volumes = (pv("x", node="a1", storage_class="local", claim="data"), pv("y", node="b1", storage_class="local"))
    assert feasible(USER, *NODES, LOCAL, pvc(storage_class="local"), *volumes) == ["a1"]


@pytest.mark.parametrize(
    ("zones", "annotations", "why"),
    [(["a"], None, "topology"), ([], {"volume.kubernetes.io/selected-node": "a1"}, "selected-node")],
)
def test_provisioning_can_be_confined(zones, annotations, why):
    result = replayed(USER, *NODES, storage_class(zones=zones), pvc(storage_class="standard", annotations=annotations))
    assert (result.feasible, result.blockers("b1")[0].why) == (["a1"], why)


def test_the_largest_volume_size_overrides_the_capacity():
    offers = (capacity("a", "9Gi", maximum_volume_size="2Gi"), capacity("b", "9Gi"))
    claim = pvc(storage_class="standard", size="3Gi")
    result = replayed(USER, *NODES, storage_class(), driver(storageCapacity=True), claim, *offers)
    assert (result.feasible, result.blockers("a1")[0].largest) == (["b1"], 2 * GI)


@pytest.mark.parametrize(("version", "expected"), [("1.36.0", [None, None]), ("1.37.0", [50, 90])])
def test_from_1_37_the_node_with_the_most_storage_left_scores_highest(version, expected):
    objects = (storage_class(), driver(storageCapacity=True), capacity("a", "2Gi"), capacity("b", "10Gi"))
    assert scores("VolumeBinding", USER, *NODES, *objects, pvc(storage_class="standard"), version=version) == expected


def test_an_ephemeral_volume_waits_for_its_claim_unless_the_pod_is_only_planned():
    default = storage_class(zones=["a"], annotations={"storageclass.kubernetes.io/is-default-class": "true"})
    (blocker,) = replayed(pod(volumes=[SCRATCH], metadata=CREATED), *NODES, default).pod_blockers
    assert (blocker.claim, blocker.why) == ("p-tmp", "not-created")
    assert feasible(pod(volumes=[SCRATCH]), *NODES, default) == ["a1"]


def test_a_read_write_once_pod_claim_in_use_blocks_every_node():
    objects = (pvc(volume="pv1", modes=["ReadWriteOncePod"]), pv(), pod("first", node="a1", claims=["data"]))
    result = replayed(USER, *NODES, *objects)
    assert [each.culprits for blockers in result.by_node.values() for each in blockers] == [("default/first",)] * 2


@pytest.mark.parametrize(
    ("source", "fits"),
    [
        pytest.param({"iscsi": {"iqn": "x"}}, False, id="writers"),
        pytest.param({"iscsi": {"iqn": "x", "readOnly": True}}, True, id="readers"),
        pytest.param({"awsElasticBlockStore": {"volumeID": "x", "readOnly": True}}, False, id="readers of EBS"),
    ],
)
def test_an_inline_disk_is_shared_only_by_readers(source, fits):
    disk = {"name": "disk", **source}
    assert bool(feasible(pod(volumes=[disk]), node(), pod("first", node="n1", volumes=[disk]))) is fits


def test_a_volume_that_the_node_has_already_is_free_of_its_limit():
    objects = (node(), csi_node("n1", {DRIVER: 1}), pvc(volume="pv1"), pv(), pvc("new", volume="pv2"), pv("pv2"))
    first = pod("first", node="n1", claims=["data"])
    assert feasible(USER, *objects, first) == ["n1"]
    assert replayed(pod(claims=["new"]), *objects, first).blockers("n1") == [VolumeLimit(DRIVER, 1, 1, 1)]


@pytest.mark.parametrize(("version", "fits"), [("1.31.4", True), ("1.32.3", False)])
def test_an_attachment_without_a_pod_counts_from_1_32(version, fits):
    spec = {"attacher": DRIVER, "nodeName": "n1", "source": {"persistentVolumeName": "left"}}
    attachment = resource("storage.k8s.io/v1", "VolumeAttachment", "left", spec=spec)
    objects = (node(), csi_node("n1", {DRIVER: 1}), pvc(volume="pv1"), pv(), pv("left"), attachment)
    assert bool(feasible(USER, *objects, version=version)) is fits


@pytest.mark.parametrize(("version", "nodes"), [("1.36.0", ["a1", "b1"]), ("1.37.0", ["a1"])])
def test_from_1_37_a_driver_can_insist_on_being_installed(version, nodes):
    objects = (driver(preventPodSchedulingIfMissing=True), csi_node("a1", {DRIVER: None}), pvc(volume="pv1"), pv())
    assert feasible(USER, *NODES, *objects, version=version) == nodes


GPU_USER = pod(resource_claims=[{"name": "gpu", "resourceClaimName": "gpu"}], metadata=CREATED)
GPU_CLASS = resource("resource.k8s.io/v1", "DeviceClass", "gpus")


def gpu_claim(**status):
    spec = {"devices": {"requests": [{"name": "one", "exactly": {"deviceClassName": "gpus"}}]}}
    return resource("resource.k8s.io/v1", "ResourceClaim", "gpu", "default", spec=spec, status=status)


def test_a_missing_device_claim_keeps_the_pod_out_of_the_queue():
    assert [each.why for each in replayed(GPU_USER, node()).pod_blockers] == ["missing"]
    assert said(GPU_USER, node()) is None


def test_a_missing_device_class_refuses_the_pod():
    assert "available: request one: device class gpus does not exist." in said(GPU_USER, node(), gpu_claim())


def test_a_claim_that_needs_the_allocator_is_undetermined():
    result = replayed(GPU_USER, node(), gpu_claim(), GPU_CLASS)
    assert (result.undetermined, [gap.what for gap in result.gaps]) == (True, ["device claim gpu"])


def test_an_allocated_claim_ties_the_pod_to_its_devices():
    where = {"nodeSelectorTerms": [{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b1"]}]}]}
    result = replayed(GPU_USER, *NODES, gpu_claim(allocation={"nodeSelector": where}))
    assert (result.feasible, result.undetermined) == (["b1"], False)


def test_the_missing_volume_of_an_ephemeral_claim_blocks_each_node():
    claim = pvc("p-tmp", volume="gone", metadata={"ownerReferences": [{"controller": True, **CREATED}]})
    text = said(pod(volumes=[SCRATCH], metadata=CREATED), *NODES, claim)
    assert "available: 2 node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)." in text


def test_any_unreserved_claim_that_is_out_of_reach_is_given_up():
    nowhere = {"nodeSelector": {"nodeSelectorTerms": [{}]}}
    held = gpu_claim(allocation=nowhere, reservedFor=[{"uid": "another"}])
    spare = gpu_claim(allocation=nowhere) | {"metadata": {"name": "spare"}}
    both = pod(
        resource_claims=[{"name": name, "resourceClaimName": name} for name in ("gpu", "spare")], metadata=CREATED
    )
    assert "still not schedulable" in said(GPU_USER, node(), held)
    assert "deallocation of ResourceClaim completed" in said(both, node(), held, spare)
