"""Where the engine's replay differs from what the real scheduler did."""

import msgspec

from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.scheduler_config import SchedulerConfig
from kubectl_explain_sched.scheduler.message import message
from kubectl_explain_sched.scheduler.pipeline import replay
from kubectl_explain_sched.scheduler.preemption import preempt
from kubectl_explain_sched.scheduler.scoring import rank
from tests.support.clusters import reading_of, typed


def differences(served, profile, version, answer):
    """A line for each thing that differs."""
    reading = reading_of(*served, answer.pod, version=version)
    reading.scheduler_config = msgspec.convert({"profiles": [profile]}, SchedulerConfig)
    replayed = replay(typed(answer.pod), Cluster(reading))
    preemption, ranking = preempt(replayed), rank(replayed)
    victims = {
        each.node: {f"{pod.metadata.namespace}/{pod.name}" for pod in each.victims} for each in preemption.candidates
    }
    pairs = {
        "undetermined": (False, replayed.undetermined),
        # The scheduler looks no further than a nominated node that fits.
        "feasible nodes": (answer.feasible, [ranking.nominated] if ranking.nominated else sorted(replayed.feasible)),
        "message": (answer.message, message(replayed, preemption)),
        "victims": (answer.victims, victims),
    }
    if answer.feasible == sorted(replayed.feasible):
        ours = {each.node: each.scores for each in ranking.nodes}
        for plugin in sorted({plugin for node in answer.scores for plugin in answer.scores[node] | ours[node]}):
            pairs[f"{plugin} score"] = tuple(
                {node: scores[node].get(plugin) for node in answer.feasible} for scores in (answer.scores, ours)
            )
    lines = [f"{what}:\n    real: {real}\n    ours: {ours}" for what, (real, ours) in pairs.items() if real != ours]
    choices = {
        "chosen node": (answer.chosen, [ranking.nominated] if ranking.nominated else ranking.tied),
        "preemption node": (answer.preempts_on, [each.node for each in preemption.best]),
    }
    lines += [f"{what}: {real} is not in {ours}" for what, (real, ours) in choices.items() if real and real not in ours]
    return lines
