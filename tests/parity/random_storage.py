"""Random classes, volumes and claims, and the volumes of pods that use them."""

from tests.parity.dice import ZONES
from tests.support import objects as o

_API = "storage.k8s.io/v1"
_DRIVERS = ("csi.example.com", "fast.example.com")
_EBS = "ebs.csi.aws.com"
_SIZES = ("1Gi", "5Gi", "20Gi")
_DOOMED = {"deletionTimestamp": "2020-01-01T00:00:00Z"}


class Storage:
    """Claims are all in the default namespace. `objects` grows as probes ask for ephemeral volumes."""

    def __init__(self, dice):
        self.dice = dice
        self.objects = []
        self._sound, self._broken = [], ["absent"]
        if dice.uses("volumes"):
            self._add_classes()
            self._add_nodes()
            self._add_bound_claims()
            self._add_waiting_claims()
            self._add_broken_claims()

    def _add_classes(self):
        dice = self.dice
        self.objects += [
            o.storage_class("zonal", zones=dice.some(ZONES) if dice.chance(0.6) else ()),
            o.storage_class("metered", provisioner=_DRIVERS[1]),
            o.storage_class("local", provisioner="kubernetes.io/no-provisioner"),
            o.storage_class("immediate", wait=False),
            o.resource(_API, "CSIDriver", _DRIVERS[1], spec={"storageCapacity": dice.chance(0.85)}),
        ]
        for index, topology in enumerate(dice.some([*({o.ZONE: zone} for zone in ZONES), {}, None], 4)):
            room = {"capacity": dice.choice(_SIZES), "maximum_volume_size": dice.maybe(0.5, *_SIZES)}
            where = {"storage_class_name": "metered", "node_topology": o.selector(topology)}
            self.objects.append(o.resource(_API, "CSIStorageCapacity", f"room-{index}", "default", **where, **room))

    def _add_nodes(self):
        for node in self.dice.nodes:
            if self.dice.chance(0.8):
                limits = {driver: self.dice.choice((None, 0, 1, 1, 2, 3)) for driver in self.dice.some(_DRIVERS)}
                limits |= {_EBS: self.dice.choice((0, 1, 2))} if self.dice.chance(0.3) else {}
                self.objects.append(o.csi_node(node, limits))

    def _placement(self):
        dice = self.dice
        zone_label = dice.choice((o.ZONE, "failure-domain.beta.kubernetes.io/zone"))
        local = {"driver": None, "local": {"path": "/mnt/disk"}, "node": dice.choice(dice.nodes)}
        labelled = {"labels": {zone_label: "__".join(dice.some(ZONES))}}
        return dice.choice(({}, {"driver": _DRIVERS[1]}, {"zone": dice.choice(ZONES)}, labelled, local))

    def _add_bound_claims(self):
        dice = self.dice
        for index in range(7):
            name, modes = f"bound-{index}", [dice.choice(("ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"))]
            in_tree = {"driver": None, "aws_elastic_block_store": {"volumeID": f"aws://a/vol-{index}"}}
            self.objects.append(o.pv(name, claim=name, modes=modes, **(dice.maybe(0.12, in_tree) or self._placement())))
            self._claim(self._sound, name, volume=name, modes=modes, phase=dice.maybe(0.1, "Pending"))
            if dice.chance(0.3):
                spec = {"attacher": _DRIVERS[0], "nodeName": dice.choice(dice.nodes)}
                spec["source"] = {"persistentVolumeName": name}
                self.objects.append(o.resource(_API, "VolumeAttachment", name, spec=spec))

    def _add_waiting_claims(self):
        dice = self.dice
        for index in range(6):
            self._claim(
                self._sound,
                f"waiting-{index}",
                storage_class=dice.choice(("zonal", "metered", "local", "local")),
                size=dice.choice(_SIZES),
                annotations=dice.maybe(0.15, {"volume.kubernetes.io/selected-node": dice.choice(dice.nodes)}),
                selector=dice.maybe(0.15, o.selector({"grade": "gold"})),
                volume_mode=dice.maybe(0.1, "Block"),
            )
        for index in range(dice.randint(2, 9)):
            # No two sizes are equal, because upstream's choice among equal volumes is arbitrary.
            volume = o.pv(
                f"free-{index}",
                storage_class=dice.choice(("local", "local", "local", "zonal", "metered")),
                size=f"{dice.choice((1, 5, 20)) * 1024 + index}Mi",
                modes=dice.choice((["ReadWriteOnce"], ["ReadWriteOnce", "ReadWriteMany"], ["ReadOnlyMany"])),
                labels=dice.maybe(0.3, {"grade": "gold"}),
                claim=dice.maybe(0.15, f"waiting-{index}", "someone-else"),
                phase=dice.maybe(0.1, "Released") or "Available",
                volume_mode=dice.maybe(0.1, "Block"),
                **dice.choice(({"node": dice.choice(dice.nodes)}, {"zone": dice.choice(ZONES)}, {})),
            )
            self.objects.append(volume)

    def _add_broken_claims(self):
        self._claim(self._broken, "immediate", storage_class=self.dice.choice(("immediate", "absent", None)))
        self._claim(self._broken, "half-bound", storage_class="zonal", volume_name="bound-0")
        self._claim(self._broken, "doomed", storage_class="zonal", metadata=_DOOMED)
        self._claim(self._broken, "lost", volume="vanished", phase="Lost")
        self._claim(self._broken, "dangling", volume="vanished")

    def _claim(self, group, name, **options):
        group.append(name)
        self.objects.append(o.pvc(name, **options))

    def volumes_for(self, namespace, *, resident=False, probe=None):
        dice = self.dice
        if not self._sound:
            return []
        claims = (
            dice.some(self._sound, 3)
            if namespace == "default" and dice.chance(0.3 if resident else 0.6, "volumes")
            else []
        )
        if dice.chance(0.03 if resident else 0.15, "volumes"):
            claims.insert(dice.randint(0, len(claims)), dice.choice(self._broken))
        volumes = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}} for claim in claims]
        if dice.chance(0.3, "volumes"):
            volumes.append({"name": "disk", **self._inline_disk()})
        if probe and dice.chance(0.05, "volumes"):
            volumes.append({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": o.pvc()["spec"]}}})
            if dice.chance(0.5):
                self.objects.append(o.pvc(f"{probe}-scratch", namespace=namespace, storage_class="zonal"))
        return volumes

    def _inline_disk(self):
        access = {"readOnly": self.dice.chance(0.7)}
        iscsi = {"iscsi": {"targetPortal": "127.0.0.1:3260", "iqn": "iqn.2020-01.com.example:disk", "lun": 0, **access}}
        rbd = {"rbd": {"monitors": self.dice.some(("127.0.0.1:1", "127.0.0.1:2")), "image": "disk", **access}}
        gce = {"gcePersistentDisk": {"pdName": "disk", **access}}
        ebs = {"awsElasticBlockStore": {"volumeID": "vol-1", **access}}
        return self.dice.choice((iscsi, iscsi, iscsi, rbd, gce, ebs))
