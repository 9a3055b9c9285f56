"""What each operator makes of its SparkApplication: settings for spark-submit, and a webhook's changes to pods."""

from collections.abc import Mapping

from msgspec.structs import replace

from kubectl_explain_sched.model.pod import Pod, PodTemplate
from kubectl_explain_sched.model.quantity import as_quantity
from kubectl_explain_sched.model.spark_application import (
    ApacheApplication,
    KubeflowApplication,
    KubeflowRole,
    SparkApplication,
)
from kubectl_explain_sched.model.volumes import Resources
from kubectl_explain_sched.spark import derive, pods
from kubectl_explain_sched.spark.settings import (
    DEPLOY_MODE,
    DYNAMIC,
    INSTANCES,
    LANGUAGE,
    ROLES,
    SHARED_FACTOR,
    Role,
    Settings,
    parse_spark_version,
)

KUBEFLOW_FIELDS: dict[str, tuple[str, ...]] = {
    INSTANCES: ("executor", "instances"),
    SHARED_FACTOR: ("memoryOverheadFactor",),
    "spark.kubernetes.executor.deleteOnTermination": ("executor", "deleteOnTermination"),
    **{f"spark.{role}.{name}": (role, name) for role in ROLES for name in ("cores", "memory", "memoryOverhead")},
    **{f"spark.kubernetes.{role}.request.cores": (role, "coreRequest") for role in ROLES},
    **{f"spark.kubernetes.{role}.limit.cores": (role, "coreLimit") for role in ROLES},
    **{f"spark.kubernetes.authenticate.{role}.serviceAccountName": (role, "serviceAccount") for role in ROLES},
}
"""The settings that have a field under `spec`, which wins over `sparkConf`."""
KUBEFLOW_DYNAMIC_FIELDS = {
    f"spark.dynamicAllocation.{name}": ("dynamicAllocation", name)
    for name in ("initialExecutors", "minExecutors", "maxExecutors")
}


def settings_of(resource: SparkApplication) -> Settings:
    conf = {key: str(value) for key, value in resource.spec.spark_conf.items()}
    if isinstance(resource, ApacheApplication):
        spec = resource.spec
        language = "java" if spec.jars else "python" if spec.py_files else "r" if spec.spark_r_files else "java"
        conf |= {LANGUAGE: language, DEPLOY_MODE: "client" if spec.deployment_mode == "ClientMode" else "cluster"}
        return Settings(conf, parse_spark_version(str(spec.runtime_versions.spark_version)))
    return Settings(conf | _kubeflow_settings(resource, conf), parse_spark_version(str(resource.spec.spark_version)))


def template_of(resource: SparkApplication, role: Role) -> PodTemplate:
    if isinstance(resource, KubeflowApplication):
        return kubeflow_role(resource, role).template
    return (resource.spec.driver_spec if role == "driver" else resource.spec.executor_spec).template


def name_label(resource: SparkApplication) -> str:
    """The label by which its pods name it."""
    return pods.KUBEFLOW_NAME if isinstance(resource, KubeflowApplication) else pods.APACHE_NAME


def kubeflow_role(resource: KubeflowApplication, role: Role) -> KubeflowRole:
    return resource.spec.driver if role == "driver" else resource.spec.executor


def with_placement(pod: Pod, resource: KubeflowApplication, role: Role) -> Pod:
    """With the placement fields that only Kubeflow's webhook puts on a pod."""
    asked, spec = kubeflow_role(resource, role), pod.spec
    spec = replace(
        spec,
        tolerations=(*spec.tolerations, *(each for each in asked.tolerations if each not in spec.tolerations)),
        affinity=asked.affinity or spec.affinity,
        node_selector=spec.node_selector | asked.node_selector,
        scheduler_name=resource.spec.batch_scheduler or asked.scheduler_name or spec.scheduler_name,
    )
    if asked.priority_class_name not in ("", spec.priority_class_name):
        spec = replace(spec, priority_class_name=asked.priority_class_name, priority=None, preemption_policy=None)
    return replace(pod, spec=spec)


def mutated(pod: Pod, resource: KubeflowApplication, role: Role) -> Pod:
    """A pod from spark-submit, after Kubeflow's webhook."""
    asked = kubeflow_role(resource, role)
    if own := pods.spark_container(pod):
        gpus = {asked.gpu.name: str(asked.gpu.quantity)} if asked.gpu and asked.gpu.name and asked.gpu.quantity else {}
        limits = own.resources.limits | gpus
        if asked.memory_limit is not None:
            name = f"spec.{role}.memoryLimit"
            limits["memory"] = as_quantity("memory", Settings({name: str(asked.memory_limit)}).size(name, 1) or 0)
        pod = derive.with_container(pod, own, replace(own, resources=Resources(own.resources.requests | gpus, limits)))
    mounted = {mount.name for mount in asked.volume_mounts}
    spec = replace(
        pod.spec,
        containers=(*pod.spec.containers, *asked.sidecars),
        init_containers=(*pod.spec.init_containers, *asked.init_containers),
        volumes=(*pod.spec.volumes, *(volume for volume in resource.spec.volumes if volume.name in mounted)),
        host_network=pod.spec.host_network or asked.host_network,
    )
    return with_placement(replace(pod, spec=spec), resource, role)


def _kubeflow_settings(resource: KubeflowApplication, conf: Mapping[str, str]) -> dict[str, str]:
    spec, dynamic = resource.spec, resource.spec.dynamic_allocation
    given: dict[str, object] = {
        LANGUAGE: {"Python": "python", "R": "r"}.get(spec.type, "java"),
        DEPLOY_MODE: "cluster" if spec.mode in ("", "cluster") else "client",
        SHARED_FACTOR: spec.memory_overhead_factor or None,
        INSTANCES: spec.executor.instances,
        "spark.kubernetes.executor.deleteOnTermination": spec.executor.delete_on_termination,
        **{f"spark.kubernetes.node.selector.{key}": value for key, value in spec.node_selector.items()},
    }
    if dynamic.enabled:
        counts = (dynamic.initial_executors, dynamic.min_executors, dynamic.max_executors)
        given |= {DYNAMIC: True, **dict(zip(KUBEFLOW_DYNAMIC_FIELDS, counts, strict=True))}
    elif spec.executor.instances is None and INSTANCES not in conf:
        given[INSTANCES] = 1
    for role in ROLES:
        asked, prefix = kubeflow_role(resource, role), f"spark.kubernetes.{role}."
        given |= {
            f"spark.{role}.cores": asked.cores,
            f"spark.{role}.memory": asked.memory,
            f"spark.{role}.memoryOverhead": asked.memory_overhead,
            f"spark.kubernetes.authenticate.{role}.serviceAccountName": asked.service_account,
            prefix + "request.cores": asked.core_request,
            prefix + "limit.cores": asked.core_limit,
            prefix + "podTemplateContainerName": f"spark-kubernetes-{role}",
            **{f"{prefix}label.{key}": value for key, value in (resource.labels | asked.labels).items()},
            **{f"{prefix}annotation.{key}": value for key, value in asked.annotations.items()},
        }
    return {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in given.items()
        if value is not None
    }
