"""What may be kept of the fields that can hold passwords.

The structs apply these lists as they are decoded, so nothing else ever reaches a report, a snapshot or a log.
"""

import re

ENVIRONMENT = frozenset(
    {
        "SPARK_APPLICATION_ID",
        "SPARK_EXECUTOR_CORES",
        "SPARK_EXECUTOR_ID",
        "SPARK_EXECUTOR_MEMORY",
        "SPARK_LOCAL_DIRS",
        "SPARK_RESOURCE_PROFILE_ID",
    }
)

ARGUMENTS = frozenset({"org.apache.spark.deploy.PythonRunner", "org.apache.spark.deploy.RRunner"})

ANNOTATIONS = frozenset(
    {
        "cluster-autoscaler.kubernetes.io/last-updated",
        "cluster-autoscaler.kubernetes.io/safe-to-evict",
        "deployment.kubernetes.io/revision",
        "internal.yunikorn.apache.org/placeholder",
        "karpenter.sh/do-not-disrupt",
        "kubectl.kubernetes.io/default-container",
        "kubernetes.io/config.mirror",
        "pv.kubernetes.io/bind-completed",
        "pv.kubernetes.io/bound-by-controller",
        "scheduling.k8s.io/group-name",
        "scheduling.volcano.sh/queue-name",
        "storage.alpha.kubernetes.io/migrated-plugins",
        "storageclass.kubernetes.io/is-default-class",
        "volume.beta.kubernetes.io/storage-class",
        "volume.kubernetes.io/selected-node",
        "yunikorn.apache.org/app-id",
        "yunikorn.apache.org/namespace.quota",
        "yunikorn.apache.org/queue",
        "yunikorn.apache.org/schedulingPolicyParameters",
        "yunikorn.apache.org/task-group-name",
        "yunikorn.apache.org/task-groups",
    }
)

_CONFIG_KEYS = {"cluster-autoscaler-status": "status", "yunikorn-configs": "queues.yaml"}
_SETTING = re.compile(r"(?i)\b(spark\.[\w.-]{1,200}|[\w.-]{0,60}(?:password|passwd|secret|token|access[._-]?key))=\S+")


def config_data(name: str, data: dict[str, str]) -> dict[str, str]:
    """The entries of ConfigMap `name` that may be kept."""
    return {key: value for key, value in data.items() if key == _CONFIG_KEYS.get(name)}


def redacted(message: str) -> str:
    """A message without the values of settings, which operators quote from a failed spark-submit."""
    return _SETTING.sub(r"\1=<redacted>", message) if "=" in message else message
