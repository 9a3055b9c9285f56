"""Short ways to put a pod through the scheduler."""

import msgspec

from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.scheduler_config import SchedulerConfig
from kubectl_explain_sched.scheduler.message import message
from kubectl_explain_sched.scheduler.pipeline import replay
from kubectl_explain_sched.scheduler.preemption import preempt
from kubectl_explain_sched.scheduler.scoring import rank
from tests.support.clusters import reading_of, typed

CREATED = {"uid": "uid-of-p"}


def replayed(subject, *objects, config=None, **options):
    reading = reading_of(*objects, **options)
    reading.scheduler_config = config and msgspec.convert(config, SchedulerConfig)
    return replay(typed(subject), Cluster(reading))


def feasible(subject, *objects, **options):
    return replayed(subject, *objects, **options).feasible


def said(subject, *objects, **options):
    result = replayed(subject, *objects, **options)
    return message(result, preempt(result))


def scores(plugin, subject, *objects, **options):
    """The plugin's weighted score for each node in order of name; None where it is skipped."""
    nodes = sorted(rank(replayed(subject, *objects, **options)).nodes, key=lambda each: each.node)
    return [each.scores.get(plugin) for each in nodes]


def with_args(plugin, **args):
    return {"profiles": [{"pluginConfig": [{"name": plugin, "args": args}]}]}


def kinds_of(blockers):
    return [type(blocker).__name__ for blocker in blockers]
