"""Label and node selectors."""

import re
from collections.abc import Mapping

from kubectl_explain_sched.model.errors import ExplainError
from kubectl_explain_sched.model.meta import Fields

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_WORD = r"[A-Za-z0-9._/-]"
_CLAUSE = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_WORD}+)"
    rf"|(?P<key>{_WORD}+)(?:\s*(?P<sign>==|!=|=|>|<)\s*(?P<value>{_WORD}*)|\s+(?P<set>in|notin)\s*\((?P<values>[^()]*)\))?)"
    r"\s*(?:,(?=.)|\Z)"
)
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


class Requirement(Fields, frozen=True):
    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case "Gt" | "Lt" if value is not None and len(self.values) == 1:
                if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(self.values[0])):
                    return False
                return int(value) > int(self.values[0]) if self.operator == "Gt" else int(value) < int(self.values[0])
        return False

    def __str__(self) -> str:
        """As `kubectl -l` spells it."""
        values = ",".join(self.values)
        match self.operator:
            case "In":
                return f"{self.key}={values}" if len(self.values) == 1 else f"{self.key} in ({values})"
            case "NotIn":
                return f"{self.key}!={values}" if len(self.values) == 1 else f"{self.key} notin ({values})"
            case "Exists":
                return self.key
            case "DoesNotExist":
                return f"!{self.key}"
            case "Gt" | "Lt":
                return f"{self.key}{'>' if self.operator == 'Gt' else '<'}{values}"
        return f"{self.key} {self.operator} ({values})"


class LabelSelector(Fields, frozen=True):
    """An empty selector matches everything. An absent one, `None`, matches nothing."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    @property
    def empty(self) -> bool:
        return not self.match_labels and not self.match_expressions

    @property
    def requirements(self) -> tuple[Requirement, ...]:
        equal = (Requirement(key, "In", (value,)) for key, value in sorted(self.match_labels.items()))
        return (*equal, *self.match_expressions)

    def matches(self, labels: Mapping[str, str]) -> bool:
        if not self.match_labels.items() <= labels.items():
            return False
        return not self.match_expressions or all(expression.matches(labels) for expression in self.match_expressions)

    def narrowed(self, labels: Mapping[str, str]) -> "LabelSelector":
        """This selector, with these labels required as well."""
        present = self.requirements
        added = tuple(each for each in LabelSelector(dict(labels)).requirements if each not in present)
        return LabelSelector(self.match_labels, self.match_expressions + added)

    def __str__(self) -> str:
        return ",".join(dict.fromkeys(map(str, self.requirements)))


class NodeSelectorTerm(Fields, frozen=True):
    match_expressions: tuple[Requirement, ...] = ()
    match_fields: tuple[Requirement, ...] = ()

    def unmet(self, name: str, labels: Mapping[str, str]) -> list[Requirement]:
        """The requirements that a node with this name and these labels fails."""
        return [
            *(field for field in self.match_fields if not field.matches({"metadata.name": name})),
            *(expression for expression in self.match_expressions if not expression.matches(labels)),
        ]

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        """Unlike an empty label selector, an empty term matches nothing."""
        for expression in self.match_expressions:
            if not expression.matches(labels):
                return False
        return not self.unmet(name, labels) if self.match_fields else bool(self.match_expressions)

    def __str__(self) -> str:
        return ",".join(map(str, (*self.match_fields, *self.match_expressions)))


class NodeSelector(Fields, frozen=True):
    node_selector_terms: tuple[NodeSelectorTerm, ...] = ()

    def matches(self, name: str, labels: Mapping[str, str]) -> bool:
        terms = self.node_selector_terms
        return terms[0].matches(name, labels) if len(terms) == 1 else any(term.matches(name, labels) for term in terms)

    def __str__(self) -> str:
        return " or ".join(map(str, self.node_selector_terms))


def parse_selector(text: str) -> LabelSelector:
    """Read a selector as `kubectl -l` takes it."""
    requirements, position = [], 0
    while position < len(text.rstrip()):
        clause = _CLAUSE.match(text, position)
        if not clause:
            raise ExplainError(f"{text!r} is not a label selector such as app=web,tier in (a,b)")
        position = clause.end()
        if clause["absent"]:
            requirements.append(Requirement(clause["absent"], "DoesNotExist"))
        elif clause["sign"]:
            requirements.append(Requirement(clause["key"], _OPERATORS[clause["sign"]], (clause["value"],)))
        elif clause["set"]:
            values = tuple(value.strip() for value in clause["values"].split(","))
            requirements.append(Requirement(clause["key"], _OPERATORS[clause["set"]], values))
        else:
            requirements.append(Requirement(clause["key"], "Exists"))
    return LabelSelector(match_expressions=tuple(requirements))
