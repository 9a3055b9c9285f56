"""The source of randomness for one scenario, and the small vocabulary that makes its objects collide."""

import random

from tests.support.objects import HOSTNAME, ZONE

NAMESPACES = {"default": {}, "blue": {"team": "data"}, "green": {"team": "web"}}
ZONES = ("a", "b", "c")
NODE_LABELS = {"pool": ("batch", "general"), "rack": ("1", "2", "3", "10"), "disk": ("ssd", "hdd")}
POD_LABELS = {"app": ("web", "db", "etl"), "tier": ("front", "back"), "rev": ("1", "2")}
TOPOLOGY_KEYS = (HOSTNAME, HOSTNAME, ZONE, ZONE, "rack")
IMAGES = {"app:1": 900 << 20, "tools:latest": 310 << 20, "registry.example:5000/big:latest": 2500 << 20, "tiny:1": 5}
GPU = "example.com/gpu"
HUGE_PAGES = "hugepages-2Mi"
FEATURES = ("taints", "node affinity", "ports", "pod affinity", "spread", "volumes", "devices", "pressure")


class Dice(random.Random):
    """Each scenario stresses some features and mutes others. Otherwise the early filters would hide the late ones."""

    def __init__(self, seed, version):
        super().__init__(seed)
        self.minor = int(version.split(".")[1])
        self._stress = {feature: self.choice((0, 0.3, 0.3, 1)) for feature in FEATURES}
        self._stress[FEATURES[seed % len(FEATURES)]] = 1
        self.nodes = [f"n{index}" for index in range(self.choice((1, 2, 3, 4, 4, 5, 6, 6, 8, 13)))]
        # Preemption has a choice to make only where several nodes are full and little else is wrong with them.
        self.crowded = seed % 5 == 1
        if self.crowded:
            self._stress = dict.fromkeys(FEATURES, 0) | {self.choice(("spread", "pod affinity", "volumes")): 0.6}
            self.nodes = [f"n{index}" for index in range(self.randint(3, 6))]

    def chance(self, probability, feature=None):
        return self.random() < probability * self._stress.get(feature, 1)

    def uses(self, feature):
        return self._stress[feature] > 0

    def maybe(self, probability, *choices):
        return self.choice(choices) if self.chance(probability) else None

    def some(self, items, most=2):
        """Between one and `most` different items."""
        return self.sample(list(items), min(self.randint(1, most), len(items)))

    def times(self, probability, feature=None, most=2):
        """A range that is empty unless the chance comes up."""
        return range(self.choice((1, self.randint(1, most))) if self.chance(probability, feature) else 0)

    def labels(self, vocabulary, probability):
        return {key: self.choice(values) for key, values in vocabulary.items() if self.chance(probability)}

    def namespace(self):
        return self.choices(list(NAMESPACES), (6, 1, 1))[0]
