import pytest

from kubectl_explain_sched.model.release import Release, parse_version
from kubectl_explain_sched.model.requests import pod_requests
from tests.support.clusters import typed
from tests.support.objects import container, pod

INFEASIBLE = [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]


def sidecar(cpu):
    return container(cpu=cpu, restart_policy="Always")


def resizing(*pairs, conditions=()):
    """A pod whose containers each ask for one amount of cpu and hold another."""
    containers = [container(f"c{index}", cpu=asked) for index, (asked, _) in enumerate(pairs)]
    statuses = [
        {"name": f"c{index}", "resources": {"requests": {"cpu": held}}, "allocatedResources": {"cpu": held}}
        for index, (_, held) in enumerate(pairs)
    ]
    return pod(containers=containers, status={"containerStatuses": statuses, "conditions": conditions})


POD_LEVEL = pod(cpu="1", resources={"requests": {"cpu": "3"}}, status={"resources": {"requests": {"cpu": "5"}}})


@pytest.mark.parametrize(
    ("subject", "version", "cores"),
    [
        pytest.param(pod(cpu="2", init=[sidecar("3")]), "1.29", 5, id="a sidecar adds"),
        pytest.param(pod(cpu="1", init=[sidecar("1"), container(cpu="4")]), "1.29", 5, id="init beside a sidecar"),
        pytest.param(pod(cpu="1", init=[container(cpu="4"), sidecar("1")]), "1.29", 4, id="init before a sidecar"),
        pytest.param(pod(cpu="1", overhead={"cpu": "1"}), "1.29", 2, id="overhead"),
        pytest.param(POD_LEVEL, "1.33", 1, id="pod level is ignored"),
        pytest.param(POD_LEVEL, "1.34", 3, id="pod level replaces"),
        pytest.param(POD_LEVEL, "1.36", 5, id="pod level is resized"),
        pytest.param(resizing(("1", "2")), "1.32", 1, id="a resize is ignored"),
        pytest.param(resizing(("1", "2")), "1.33", 2, id="shrinking"),
        pytest.param(resizing(("9", "2"), conditions=INFEASIBLE), "1.33", 2, id="infeasible"),
        pytest.param(resizing(("1", "2"), ("2", "1")), "1.36", 4, id="the most of each container"),
        pytest.param(resizing(("1", "2"), ("2", "1")), "1.37", 3, id="the most of the totals"),
    ],
)
def test_the_effective_request(subject, version, cores):
    assert pod_requests(typed(subject), Release(parse_version(version))) == {"cpu": cores * 1000}
