"""The plugin and the chart on a whole cluster. No test depends on the size of its nodes, or on what else runs there."""

import json
import sys
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.packaging.installed import ROOT
from tests.support.objects import deployment, pod, pod_anti_affinity, pod_term, quota
from tests.support.processes import Server, free_ports, wait_for

ONE_ON_EACH_NODE = {"labels": {"app": "apart"}, "affinity": pod_anti_affinity(pod_term({"app": "apart"}))}


def code(explanation):
    return explanation["causes"][0]["code"]


def test_a_pod_larger_than_any_node_gets_the_schedulers_own_message(cluster):
    cluster.create(pod("huge", cpu="4000"))
    message = cluster.wait_until_refused("huge")
    answer = cluster.explain("huge")
    assert (code(answer), answer["scheduling"]["message"]) == ("TooLarge", message)


def test_room_that_is_split_over_nodes_is_fragmentation(cluster):
    # A resource of its own gives every worker the same room, whatever its size.
    slot, workers = f"example.com/{cluster.namespace}", cluster.workers()
    room = json.dumps({"status": {"capacity": {slot: "4"}, "allocatable": {slot: "4"}}})
    for name in workers:
        cluster.kubectl("patch", "node", name, "--subresource=status", "--type=merge", "--patch", room)
    cluster.create(*(pod(f"on-{n}", requests={slot: 2}, **ONE_ON_EACH_NODE) for n in range(len(workers))))
    for number in range(len(workers)):
        cluster.wait_until_bound(f"on-{number}")
    cluster.create(pod("wide", requests={slot: 3}))
    cluster.wait_until_refused("wide")
    answer = cluster.explain("wide")
    assert (code(answer), answer["scheduling"]["agrees"]) == ("Fragmentation", True)


def test_a_manifest_with_one_pod_too_many_is_told_so_before_it_is_applied(cluster, tmp_path):
    workers = len(cluster.workers())
    planned = deployment("apart", pod(namespace=cluster.namespace, **ONE_ON_EACH_NODE), replicas=workers + 1)
    (tmp_path / "planned.json").write_text(json.dumps(planned))
    assert code(cluster.explain("-f", tmp_path / "planned.json")) == "PodAntiAffinity"
    cluster.create(planned)
    wait_for(lambda: len(cluster.get("pods", "--field-selector=spec.nodeName!=")["items"]) == workers, "one on each")
    (left,) = wait_for(lambda: cluster.get("pods", "--field-selector=spec.nodeName=")["items"], "the last pod")
    assert code(cluster.explain(left["metadata"]["name"])) == "PodAntiAffinity"


def test_the_pasted_fix_for_a_quota_starts_the_pods_that_were_never_created(cluster):
    cluster.create(quota("team", {"requests.cpu": "20m"}))
    wait_for(lambda: cluster.get("quota", "team")["status"].get("used"), "the quota's usage")
    cluster.create(deployment("web", pod(cpu="10m"), replicas=3))
    wait_for(lambda: "exceeded quota" in json.dumps(cluster.get("deployment", "web")["status"]), "the refusal")
    answer = cluster.explain("deployment/web")
    fix = answer["fixes"][0]
    assert (answer["stage"], code(answer), fix["verified"]) == ("NotCreated", "QuotaExceeded", True)
    cluster.run("sh", "-ec", "\n".join(fix["paste"]))
    wait_for(lambda: len(cluster.get("pods", "--field-selector=spec.nodeName!=")["items"]) >= 3, "all three")


def test_a_container_that_outgrows_its_limit_was_oom_killed(cluster, image):
    if not image:
        pytest.skip("needs nodes that run pods, and --agent-image")
    hungry = pod("hungry", image=image, limits={"memory": "64Mi"}, restart_policy="Never")
    hungry["spec"]["containers"][0]["command"] = ["python3", "-c", "import time; time.sleep(2); b'x' * 2**30"]
    cluster.create(hungry)
    wait_for(lambda: cluster.get("pod", "hungry")["status"]["phase"] == "Failed", "the kill")
    assert code(cluster.explain("hungry")) == "OOMKilled"


@contextmanager
def agent_in_its_pod(cluster, name):
    cluster.kubectl("rollout", "status", f"deployment/{name}", "--timeout=5m")
    path = f"/api/v1/namespaces/{cluster.namespace}/services/{name}:metrics/proxy/metrics"
    yield lambda: cluster.kubectl("get", "--raw", path)


@contextmanager
def agent_on_this_machine(cluster, name, folder):
    """With the arguments and the service account that the chart gave its pod."""
    spec = cluster.get("deployment", name)["spec"]["template"]["spec"]
    config = json.loads(cluster.kubectl("config", "view", "--minify", "--flatten", "-o", "json"))
    config["users"][0]["user"] = {"token": cluster.kubectl("create", "token", spec["serviceAccountName"]).strip()}
    (folder / "config").write_text(json.dumps(config))
    (port,) = free_ports(1)
    arguments = [each for each in spec["containers"][0]["args"] if not each.startswith("--listen")]
    arguments += [f"--kubeconfig={folder / 'config'}", f"--listen=127.0.0.1:{port}"]
    agent = Server([Path(sys.executable).with_name("explain-sched-agent"), *arguments], folder / "agent.log")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        yield lambda: agent.wait_for(lambda: direct.open(f"http://127.0.0.1:{port}/metrics").read().decode())
    finally:
        agent.stop()


@pytest.fixture
def scrape(cluster, image, tmp_path):
    """Installs the chart, and gives a function that reads the agent's metrics."""
    repository, _, tag = (image or "").rpartition(":")
    values = {"interval": 1, "userRole": {"name": cluster.namespace}}
    if image:
        values["image"] = {"repository": repository, "tag": tag}
    (tmp_path / "values.json").write_text(json.dumps(values))
    cluster.helm("install", cluster.namespace, ROOT / "agent" / "chart", "--values", tmp_path / "values.json")
    try:
        name = cluster.get("deployments")["items"][0]["metadata"]["name"]
        with agent_in_its_pod(cluster, name) if image else agent_on_this_machine(cluster, name, tmp_path) as read:
            yield read
    finally:
        cluster.helm("uninstall", cluster.namespace)


def test_the_agent_of_the_chart_counts_a_pending_pod_by_its_cause(cluster, scrape):
    def too_large():
        samples = (sample for family in text_string_to_metric_families(scrape()) for sample in family.samples)
        series = ("explain_sched_pending_pods", {"namespace": cluster.namespace, "cause": "TooLarge"})
        return sum(each.value for each in samples if (each.name, each.labels) == series)

    cluster.create(pod("huge", cpu="4000"))
    cluster.wait_until_refused("huge")
    assert wait_for(too_large, "the agent to count it") == 1
