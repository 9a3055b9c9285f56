"""Above 100 nodes the scheduler looks at only some. The engine cannot know which, but it must know how many."""

import pytest

from kubectl_explain_sched.scheduler.pipeline import replay
from kubectl_explain_sched.scheduler.preemption import preempt
from kubectl_explain_sched.scheduler.scoring import rank
from tests.parity.oracle import oracle_for
from tests.parity.scenario import Scenario
from tests.support.clusters import cluster_of, typed
from tests.support.objects import node, pod
from tests.support.tools import DEFAULT_VERSION

NODES = 260


@pytest.fixture(scope="module")
def asked():
    names = [f"n{index}" for index in range(NODES)]
    objects = [*map(node, names), *(pod(f"low-{name}", node=name, cpu="1") for name in names)]
    probes = [pod("fits", cpu="1"), pod("preempts", cpu="4", priority=10)]
    with oracle_for(DEFAULT_VERSION) as oracle:
        served, answers = oracle.ask(Scenario(objects, {"schedulerName": "default-scheduler"}, probes))
    cluster = cluster_of(*served, version=DEFAULT_VERSION)
    return [(answer, replay(typed(answer.pod), cluster)) for answer in answers]


def test_the_scheduler_scores_as_many_nodes_as_the_ranking_says(asked):
    answer, replayed = asked[0]
    assert len(answer.feasible) == rank(replayed).sample < len(replayed.feasible) == NODES


def test_the_scheduler_stops_looking_for_victims_where_preemption_says_so(asked):
    answer, replayed = asked[1]
    preemption = preempt(replayed)
    assert preemption.sampled
    # Its workers run in parallel, so a few more nodes may be tried before they notice.
    assert len(preemption.candidates) <= len(answer.victims) < len(preemption.possible) == NODES
    assert answer.preempts_on in preemption.possible
