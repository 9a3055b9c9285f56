"""The demo's pods that have nothing to do with Spark, made by the real controllers."""

from tests.support import objects
from tests.support.controllers import settle

IMAGE = "registry.example/shop:1"
WEB = {"pool": "web"}
CONTROLLERS = ("deployment", "replicaset", "statefulset", "resourcequota")


def shop(plane):
    """In namespace `shop`: an ingress with one replica more than it has ports for, and a misspelt StorageClass."""
    zones = {"web-1": "a", "web-2": "b", "web-3": "c"}
    plane.create(*(objects.node(name, cpu="8", memory="32Gi", labels=WEB, zone=zone) for name, zone in zones.items()))
    gpus = {"labels": {"pool": "gpu"}, "taints": ["gpu=true"], "allocatable": {"nvidia.com/gpu": 1}}
    plane.create(objects.node("gpu-1", cpu="8", memory="16Gi", **gpus))
    plane.create(objects.storage_class("fast-ssd"), objects.pvc("orders", namespace="shop", storage_class="fast-sdd"))

    def template(**spec):
        return objects.pod(namespace="shop", image=IMAGE, cpu="500m", memory="1Gi", node_selector=WEB, **spec)

    plane.start_controllers(*CONTROLLERS)
    plane.create(objects.deployment("web", template(), replicas=3))
    plane.create(objects.deployment("ingress", template(ports=[8443]), replicas=4))
    plane.create(objects.stateful_set("orders-db", template(claims=["orders"])))
    settle(plane, running=6, pending=2, image=IMAGE)
