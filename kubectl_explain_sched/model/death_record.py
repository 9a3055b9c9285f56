"""The Event in which the agent records a bad death, and from which the plugin reads it back.

The Event is a Warning about the dead pod. Its message is a sentence, then the figures:
`OOMKilled at its limit of 4505Mi. [cause=OOMKilled confidence=likely exitCode=137 node=batch-3 limit=4723834880]`.
"""

import re

import msgspec

from kubectl_explain_sched.model.event import Event
from kubectl_explain_sched.model.meta import Fields, Time

REASON = "BadTermination"
COMPONENT = "explain-sched-agent"
SERIES = "explain_sched_recent_termination_timestamp_seconds"

_LONGEST_MESSAGE = 1024
_FIGURES = re.compile(r"(.*) \[(cause=[^\[\]]*)\]", re.DOTALL)
_PLAIN = re.compile(r"[\w.:+-]+")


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
        values = {key: str(value) for key, value in msgspec.to_builtins(self).items() if key != "summary"}
        figures = " ".join(f"{key}={value}" for key, value in values.items() if _PLAIN.fullmatch(value))
        room = max(0, _LONGEST_MESSAGE - len(figures) - len(" []"))
        return f"{self.summary.encode()[:room].decode(errors='ignore')} [{figures}]"


def recorded_in(event: Event) -> DeathRecord | None:
    match = _FIGURES.fullmatch(event.message) if event.reason == REASON else None
    if not match:
        return None
    figures = {key: value for key, _, value in (pair.partition("=") for pair in match[2].split())}
    try:
        return msgspec.convert(figures | {"summary": match[1]}, DeathRecord, strict=False)
    except msgspec.ValidationError:
        return None
