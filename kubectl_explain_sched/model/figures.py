"""The message of an Event that the agent writes: a record's `summary` for people, then its other fields in brackets."""

import re
from typing import TypeVar

import msgspec

from kubectl_explain_sched.model.meta import Fields

R = TypeVar("R", bound=Fields)

_LONGEST_MESSAGE = 1024
_FIGURES = re.compile(r"(.*) \[(cause=[^\[\]]*)\]", re.DOTALL)
_PLAIN = re.compile(r"[\w.:+-]+")


def message_of(record: Fields) -> str:
    """The record's first field is `cause`."""
    values = {key: str(value) for key, value in msgspec.to_builtins(record).items()}
    summary = values.pop("summary", "")
    figures = " ".join(f"{key}={value}" for key, value in values.items() if _PLAIN.fullmatch(value))
    room = max(0, _LONGEST_MESSAGE - len(figures) - len(" []"))
    return f"{summary.encode()[:room].decode(errors='ignore')} [{figures}]"


def parse(message: str, into: type[R]) -> R | None:
    match = _FIGURES.fullmatch(message)
    if not match:
        return None
    figures = {key: value for key, _, value in (pair.partition("=") for pair in match[2].split())}
    try:
        return msgspec.convert(figures | {"summary": match[1]}, into, strict=False)
    except msgspec.ValidationError:
        return None
