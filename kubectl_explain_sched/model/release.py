"""What differs between Kubernetes releases, in one table."""

import re
from dataclasses import dataclass

Version = tuple[int, int, int]
NEWEST_VERIFIED: Version = (1, 34, 3)


def parse_version(text: str) -> Version | None:
    """Reads `v1.31.4-eks-2d5f260`, `1.33.4-gke.100`, `v1.31.2+k3s1` and `1.32`."""
    match = re.match(r"v?([0-9]{1,3})\.([0-9]{1,3})(?:\.([0-9]{1,4}))?(?:[-+].*)?\Z", text.strip())
    return (int(match[1]), int(match[2]), int(match[3] or 0)) if match else None


@dataclass(frozen=True)
class Release:
    version: Version

    @property
    def pod_level_resources(self) -> bool:
        return self.version >= (1, 34, 0)

    @property
    def resize_counts(self) -> bool:
        return self.version >= (1, 33, 0)

    def __str__(self) -> str:
        return ".".join(map(str, self.version))
