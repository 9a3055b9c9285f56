"""Wrappings that the dry run does not produce. The plain messages are covered against the real API server."""

import pytest

from kubectl_explain_sched.admission.messages import parse_refusals
from kubectl_explain_sched.admission.refusals import Denied, QuotaExceeded, QuotaRequiresValue
from kubectl_explain_sched.model.quantity import GI, MI

EXCEEDED = (
    'pods "exec-3" is forbidden: exceeded quota: team, requested: requests.memory=4505Mi, '
    "used: requests.memory=9010Mi, limited: requests.memory=10Gi"
)
CASES = {
    "the Java client's dump of the status": (
        f"{EXCEEDED}. Received status: Status(message={EXCEEDED}, reason=Forbidden).",
        QuotaExceeded("team", "requests.memory", 4505 * MI, 9010 * MI, 10 * GI),
    ),
    "a false lead about permissions": (
        'Forbidden! User u doesn\'t have permission. pods "e" is forbidden: failed quota: team: '
        "must specify limits.cpu for: spark-kubernetes-executor.",
        QuotaRequiresValue("team", "limits.cpu", ("spark-kubernetes-executor",)),
    ),
    "a StatefulSet's claim": (
        'create Claim data-db-0 for Pod db-0 in StatefulSet db failed error: persistentvolumeclaims "data-db-0" is '
        "forbidden: exceeded quota: disks, requested: requests.storage=2Gi, used: requests.storage=0, "
        "limited: requests.storage=1Gi",
        QuotaExceeded("disks", "requests.storage", 2 * GI, 0, GI),
    ),
    "a webhook that quotes a quota": (
        f'admission webhook "gate.example" denied the request: {EXCEEDED}',
        Denied("webhook", "gate.example", EXCEEDED),
    ),
    "a missing right": (
        'pods is forbidden: User "system:serviceaccount:etl:spark" cannot create resource "pods" in API group ""',
        Denied("rbac", "system:serviceaccount:etl:spark", 'cannot create resource "pods" in API group ""'),
    ),
    "anything else": ('pods "p" is forbidden: not today', Denied("other", "", "not today")),
}


@pytest.mark.parametrize(("message", "expected"), CASES.values(), ids=CASES)
def test_a_message_is_read_as_data(message, expected):
    assert parse_refusals(message) == (expected,)


def test_a_message_cut_anywhere_still_gives_a_refusal():
    assert all(parse_refusals(message[:end]) for message, _ in CASES.values() for end in range(len(message)))
