"""The Event in which the agent records a bad death, and from which the plugin reads it back.

The Event is a Warning about the dead pod. Its message is a sentence, then the figures:
`OOMKilled at its limit of 4505Mi. [cause=OOMKilled confidence=likely exitCode=137 node=batch-3 limit=4723834880]`.
"""

from kubectl_explain_sched.model import figures
from kubectl_explain_sched.model.event import Event
from kubectl_explain_sched.model.meta import Fields, Time

REASON = "BadTermination"
COMPONENT = "explain-sched-agent"
SERIES = "explain_sched_recent_termination_timestamp_seconds"


class DeathRecord(Fields, frozen=True):
    """Sizes are the dead container's, in bytes. Readers skip figures that they do not know."""

    cause: str
    confidence: str = ""
    kind: str = ""
    """Which case of that cause, where they need different fixes."""
    at: Time | None = None
    container: str = ""
    exit_code: int | None = None
    node: str = ""
    request: int | None = None
    limit: int | None = None
    heap: int | None = None
    role: str = ""
    app_id: str = ""
    app: str = ""
    summary: str = ""

    @property
    def message(self) -> str:
        return figures.message_of(self)


def recorded_in(event: Event) -> DeathRecord | None:
    return figures.parse(event.message, DeathRecord) if event.reason == REASON else None
