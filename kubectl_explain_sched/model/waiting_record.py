"""The Event in which the agent says why a Spark application waits, for users who cannot read nodes.

The Event is a Warning about the driver, or without one about a waiting executor. Its message is a few sentences, then
the figures: `4 executors wait: fragmentation. It needs ... [cause=Fragmentation confidence=certain role=executor ...]`.
"""

from collections.abc import Iterable

from kubectl_explain_sched.model import figures
from kubectl_explain_sched.model.event import Event
from kubectl_explain_sched.model.meta import Fields

REASON = "ApplicationWaiting"


class WaitingRecord(Fields, frozen=True):
    """Readers skip figures that they do not know."""

    cause: str
    confidence: str = ""
    role: str = ""
    """Of the pods that wait."""
    app_id: str = ""
    summary: str = ""
    """It names no pod of another namespace."""

    @property
    def message(self) -> str:
        return figures.message_of(self)


def recorded_in(event: Event) -> WaitingRecord | None:
    return figures.parse(event.message, WaitingRecord) if event.reason == REASON else None


def latest(events: Iterable[Event], app_id: str) -> tuple[Event, WaitingRecord] | None:
    """Among the events of its namespace, the agent's last word on an application."""
    records = ((event, recorded_in(event)) for event in events if event.time)
    found = [(event, record) for event, record in records if record and app_id and record.app_id == app_id]
    return max(found, key=lambda each: each[0].time.timestamp() if each[0].time else 0, default=None)
