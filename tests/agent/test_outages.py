"""The agent while the real API server dies, changes its mind about the agent's rights, or rotates its token."""

import base64
import http.client
import json
import random
import threading
import time
from contextlib import closing

from tests.agent import chart
from tests.agent.running import RunningAgent, oom_kill, token_of
from tests.support.kube_api import ApiError
from tests.support.objects import node, pod, quota
from tests.support.spark_objects import Run

# These depend on when an agent started, or on the clock.
HISTORY = ("_total", "_seconds")


def state_of(metrics):
    return {key: value for key, value in metrics.items() if not key[0].endswith(HISTORY)}


class Churn(threading.Thread):
    """Creates and deletes nodes, pods and quotas, and goes on through an outage."""

    def __init__(self, plane):
        super().__init__(daemon=True)
        self.plane, self.done, self.steps = plane, threading.Event(), 0

    def run(self):
        dice, run = random.Random(7), Run(namespace="etl")
        while not self.done.wait(0.01):
            index = dice.randrange(12)
            wanted = dice.choice(
                [
                    node(f"n{index}", cpu=dice.choice([4, 8]), labels={"pool": f"pool-{index % 3}"}),
                    run.executor(index + 1, f"n{dice.randrange(12)}", cpu=str(1 + index % 3), memory="2Gi"),
                    pod(f"large-{index}", cpu=100),
                    quota(f"q{index}", {"cpu": 500}, namespace="etl", used={"cpu": index}),
                ]
            )
            try:
                self.plane.delete(wanted) if self.plane.get(wanted) else self.plane.create_one(wanted)
                self.steps += 1
            except (OSError, http.client.HTTPException, ApiError):
                continue

    def go_on(self, steps):
        goal = self.steps + steps
        self.plane.wait_for(lambda: self.steps >= goal, "churn")


def remove_behind_the_servers_back(plane, key):
    """As another API server would. No watch will tell of it, so only a new list can."""
    with closing(http.client.HTTPConnection("127.0.0.1", plane.etcd.port)) as etcd:
        etcd.request("POST", "/v3/kv/deleterange", json.dumps({"key": base64.b64encode(key.encode()).decode()}))
        assert json.load(etcd.getresponse())["deleted"] == "1"


def test_after_the_api_server_is_killed_during_churn_the_metrics_equal_a_fresh_agents(plane):
    plane.stop_scheduler()
    run, shapes = Run(namespace="etl"), {"two": "cpu=2"}
    plane.create(node("lasting", cpu=64), run.executor(99, "lasting", cpu="1", memory="2Gi"))
    plane.create(pod("bystander", node="lasting", cpu=7))
    victim = plane.create(run.executor(98, "lasting", cpu="1", memory="2Gi"))
    with RunningAgent(plane, shapes=shapes) as agent:
        oom_kill(plane, victim)
        agent.until(lambda metrics: metrics.total("terminations_total"))
        churn = Churn(plane)
        churn.start()
        try:
            churn.go_on(60)
            plane.kill_apiserver()
            killed_at = time.time()
            agent.wait_for(lambda: [line for line in agent.logged("cannot read") if line["resource"] == "pods"])
            before = agent.metrics()
            during = agent.until(lambda metrics: metrics != before)
            assert during.value("last_sync_timestamp_seconds") <= killed_at
            assert during.series("free") and agent.get("/healthz")[0] == 200

            remove_behind_the_servers_back(plane, "/registry/pods/default/bystander")
            plane.start_apiserver()
            churn.go_on(60)
        finally:
            churn.done.set()
            churn.join()
        with RunningAgent(plane, shapes=shapes) as fresh:
            last = agent.until(lambda metrics: state_of(metrics) == state_of(fresh.metrics()))
        assert state_of(last) != state_of(during)
        assert {"shape_slots", "quota_headroom_pods", "pending_pods"} <= {name for name, _ in state_of(last)}
        assert len([line for line in agent.logged("listed") if line["resource"] == "pods"]) > 1
        assert last.total("terminations_total") == 1


def test_it_is_not_ready_until_it_may_read_nodes_and_takes_up_a_rotated_token(plane):
    agent = RunningAgent(plane, ready=False)
    account, role = (chart.one(chart.rendered(), kind) for kind in ("ServiceAccount", "ClusterRole"))
    plane.create(node(), quota(hard={"cpu": 4}, used={"cpu": 1}))

    def grant_all_but(*hidden):
        rules = [
            rule | {"resources": [each for each in rule["resources"] if each not in hidden]} for rule in role["rules"]
        ]
        plane.patch(role, rules=rules)

    grant_all_but("nodes", "resourcequotas")
    agent.token_file.write_text("expired")
    with agent:
        agent.wait_for(lambda: "did not accept your credentials" in agent.get("/readyz")[1])
        assert (agent.get("/readyz")[0], agent.get("/healthz")[0], agent.get("/other")[0]) == (503, 200, 404)

        agent.token_file.write_text(token_of(plane))
        agent.wait_for(lambda: "nodes is forbidden" in agent.get("/readyz")[1])
        assert account["metadata"]["name"] in agent.get("/readyz")[1]
        assert agent.metrics().value("last_sync_timestamp_seconds") == 0
        assert not agent.metrics().series("free")

        grant_all_but("resourcequotas")
        agent.wait_until_ready()
        assert agent.metrics().value("unread_kind", resource="resourcequotas") == 1

        grant_all_but()
        metrics = agent.until_value(0.25, "quota_used_ratio")
        assert metrics.value("unread_kind", resource="resourcequotas") is None
