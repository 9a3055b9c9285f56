"""The one error that users see."""


class ExplainError(Exception):
    """The question cannot be answered. The message is one line that names the cause."""
