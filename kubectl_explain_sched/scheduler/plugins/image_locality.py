"""Prefers a node that has the pod's images, the less so the fewer nodes have them."""

from collections import Counter
from collections.abc import Sequence

from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.node_state import NodeState
from kubectl_explain_sched.model.quantity import MI
from kubectl_explain_sched.scheduler.cycle import Cycle
from kubectl_explain_sched.scheduler.plugins.base import MAX_SCORE, Scores

_LEAST, _MOST_PER_CONTAINER = 23 * MI, 1000 * MI


def score(cycle: Cycle, feasible: Sequence[NodeState]) -> Scores:
    spec = cycle.pod.spec
    containers = spec.containers + (spec.init_containers if cycle.release.init_images_count else ())
    names = [container.image for container in containers]
    if cycle.release.volume_images_count:
        names += [volume.image.reference for volume in spec.volumes if volume.image]
    images = [name if name.rfind(":") > name.rfind("/") else f"{name}:latest" for name in names]
    worth = _worth(set(images), cycle.cluster)
    most = _MOST_PER_CONTAINER * max(1, len(containers))
    sums = (sum(worth[image] for image in images if image in _sizes(state)) for state in feasible)
    return [MAX_SCORE * (min(max(found, _LEAST), most) - _LEAST) // (most - _LEAST) for found in sums]


def _sizes(state: NodeState) -> dict[str, int]:
    images = state.node.status.images
    return state.memo("images", lambda: {name: image.size_bytes for image in images for name in image.names})


def _worth(images: set[str], cluster: Cluster) -> dict[str, int]:
    """The scheduler keeps one size for each name: that of the first node to list it."""
    sizes: dict[str, int] = {}
    holders: Counter[str] = Counter()
    for state in cluster.nodes.values():
        for image in images & _sizes(state).keys():
            sizes.setdefault(image, _sizes(state)[image])
            holders[image] += 1
    return {image: int(size * (holders[image] / len(cluster.nodes))) for image, size in sizes.items()}
