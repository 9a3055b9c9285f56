"""The room that pods can get by preempting others."""

from kubectl_explain_sched.capacity.entrants import Entrant
from kubectl_explain_sched.capacity.rules import Rules
from kubectl_explain_sched.capacity.slots import slots_on
from kubectl_explain_sched.model.cluster import Cluster
from kubectl_explain_sched.model.pod import Pod


def without_outranked(pod: Pod, count: int, cluster: Cluster) -> Cluster:
    """A cluster in which as many of these admitted pods start by themselves as would start here by preemption.

    A pod that waits preempts on any node where it would fit without the pods that it outranks, so at rest their room
    counts as free. That is not so if it needs those pods, or if its spread counts them: then nothing is taken out.
    """
    entrant = Entrant(pod, count, cluster)
    rules, enough = entrant.rules, count + len(cluster.waiting_pods)
    if rules.attracting:
        return cluster
    gone: list[Pod] = []
    for state in entrant.states():
        victims = entrant.victims_on(state)
        if any(map(rules.spreads_with, victims)):
            return cluster
        if victims and (enough > 0 or rules.spreading) and entrant.most_on(state):
            near = [victim for victim in victims if _clears(rules, victim)]
            enough -= bool(slots_on(state.without(*near), entrant.demand))
            gone += near
    return cluster.changed(remove=gone) if gone else cluster


def _clears(rules: Rules, victim: Pod) -> bool:
    simple = rules.plain and not victim.spec.affinity.pod_anti_affinity.required
    return simple or rules.clears(Rules(victim, rules.cluster))
