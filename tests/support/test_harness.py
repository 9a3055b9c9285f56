"""The harness keeps the promises that every other test leans on."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest

from tests.support import objects as o
from tests.support.kube_api import ApiError
from tests.support.plane import node_of, scheduler_message
from tests.support.processes import free_ports, wait_for
from tests.support.prometheus import Prometheus


def test_the_api_server_accepts_what_every_builder_makes(plane):
    term = o.pod_term({"app": "web"})
    wanted = [
        o.node(zone="a", taints=["k=v:NoSchedule"], images={o.IMAGE: 1}, allocatable={"example.com/gpu": 1}),
        o.csi_node("n1", {"csi.example.com": 2}),
        o.storage_class(zones=["a"]),
        o.pv(claim="data", zone="a"),
        o.pvc(volume="pv1"),
        o.priority_class("high", 10),
        o.pdb("web", {"app": "web"}, allowed=1),
        o.service("web", {"app": "web"}),
        o.config_map("settings", {"a": "b"}),
        *(build() for build in (o.deployment, o.replica_set, o.stateful_set, o.daemon_set, o.job)),
        o.pod(
            requests={"example.com/gpu": 1},
            ports=[80],
            env={"A": "b"},
            sidecars=[o.container(cpu=1)],
            init=[o.container(), o.container()],
            owner="ReplicaSet/web",
            priority=7,
            overhead={"cpu": "1"},
            tolerations=["k=v:NoSchedule", ""],
            affinity=[o.node_affinity(o.expression("k", "Exists")), o.pod_anti_affinity(term, preferred=[(1, term)])],
            spread=[o.spread({"app": "web"})],
            claims=["data"],
        ),
        o.quota(hard={"pods": 1}, used={"pods": 1}, namespace="team"),
        o.limit_range(default={"cpu": "1"}, namespace="team"),
    ]
    assert [each["kind"] for each in plane.create(*wanted)] == [each["kind"] for each in wanted]
    assert plane.get("ResourceQuota", "quota", "team")["status"]["used"] == {"pods": "1"}


def test_the_scheduler_has_seen_the_whole_cluster_at_its_first_verdict(plane):
    plane.create(
        *(o.node(f"n{i}", cpu=1) for i in range(20)), *(o.pod(f"b{i}", cpu=1, node=f"n{i}") for i in range(20))
    )
    pod = plane.verdict(plane.create(o.pod(cpu=1)))
    assert scheduler_message(pod).startswith("0/20 nodes are available: 20 Insufficient cpu.")


def test_reset_removes_finalizers_rights_custom_kinds_and_edits(plane):
    plane.install_crd("example.com/v1", "Widget")
    stuck = {"finalizers": ["example.com/keep"], "deletionTimestamp": "2026-01-01T00:00:00Z"}
    plane.create(o.node(), o.pod(cpu=4, node="n1", namespace="team", metadata=stuck))
    plane.create(o.resource("example.com/v1", "Widget", "w", "team", status={"ok": True}))
    plane.patch("Namespace", "default", metadata={"labels": {"edited": "yes"}})
    plane.grant("alice", ["pods"], namespace="default")
    assert plane.kubectl("get", "pods", user="alice").returncode == 0

    plane.reset()

    assert plane.items("Pod") == plane.items("Node") == []
    assert "edited" not in plane.get("Namespace", "default")["metadata"]["labels"]
    with pytest.raises(ApiError, match="forbidden"):
        plane.api("GET", "/api/v1/namespaces/default/pods", user="alice")
    plane.install_crd("example.com/v1", "Widget")
    assert plane.items("Widget") == []
    plane.create(o.node(), o.pod(cpu=4))
    assert node_of(plane.verdict("p")) == "n1"


def test_controllers_run_on_request(plane):
    plane.start_controllers("deployment", "replicaset")
    plane.create(o.deployment(replicas=2))
    assert plane.wait_for(lambda: len(plane.items("Pod")) == 2)


def test_a_scheduler_that_may_not_bind_scores_and_leaves_the_pod_pending(plane):
    plane.start_scheduler(may_bind=False, verbosity=10)
    plane.create(o.node("n1"), o.node("n2"), o.pod())
    assert not node_of(plane.verdict("p", containing="forbidden"))
    scored = {r["node"] for r in plane.scheduler.records() if r["msg"] == "Plugin scored node for pod"}
    assert scored == {"n1", "n2"}


@pytest.mark.slow
def test_the_api_server_comes_back_on_the_same_port_with_its_data(plane):
    plane.create(o.node())
    plane.kill_apiserver()
    assert plane.kubectl("get", "nodes").returncode == 1
    plane.start_apiserver()
    assert plane.kubectl("get", "nodes", "-o", "name").stdout == "node/n1\n"


def test_a_server_dies_when_the_process_that_started_it_is_killed(tmp_path, pytestconfig):
    (port,) = free_ports(1)
    listen = f"import socket, time; s = socket.create_server(('127.0.0.1', {port})); time.sleep(600)"
    start = f"s = Server([sys.executable, '-c', {listen!r}], {str(tmp_path / 'log')!r}); input()"
    script = f"import sys; from tests.support.processes import Server; {start}"

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, cwd=pytestconfig.rootpath) as parent:
        wait_for(listening)
        os.kill(parent.pid, signal.SIGKILL)
    assert wait_for(lambda: not listening())


def test_prometheus_serves_back_filled_history():
    now = time.time()
    with Prometheus(history=[("bytes", {"pod": "p"}, [(now - 14 * 86400, 9), (now - 60, 5)])]) as prometheus:
        assert prometheus.query("max_over_time(bytes[30d])")[0]["value"][1] == "9"
