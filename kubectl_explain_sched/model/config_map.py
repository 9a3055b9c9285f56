"""ConfigMaps, cut down to their allow-listed content."""

from msgspec.structs import force_setattr

from kubectl_explain_sched.model import allow_lists
from kubectl_explain_sched.model.meta import KubeObject


class ConfigMap(KubeObject, frozen=True):
    data: dict[str, str] = {}

    def __post_init__(self) -> None:
        force_setattr(self, "data", allow_lists.config_data(self.name, self.data))
