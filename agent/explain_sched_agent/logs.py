"""One JSON object for each line, on standard error."""

import json
import logging
import threading
from datetime import UTC, datetime

_LOG = logging.getLogger("explain_sched_agent")


class _Lines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line, default=str)


def start() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Lines())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    threading.excepthook = lambda failure: _LOG.error("a thread has ended", exc_info=failure.exc_value)
    # It warns whenever a watch ends while its pool of idle connections is full.
    logging.getLogger("urllib3").setLevel(logging.ERROR)


def info(message: str, **fields: object) -> None:
    _LOG.info(message, extra={"fields": fields})


def warning(message: str, **fields: object) -> None:
    _LOG.warning(message, extra={"fields": fields})


def bug(message: str, **fields: object) -> None:
    """For an exception that nothing expected."""
    _LOG.exception(message, extra={"fields": fields})
