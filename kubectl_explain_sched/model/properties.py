"""Java properties, the format of both `spark-defaults.conf` and a driver's `spark.properties`."""

import re
from collections.abc import Iterator, Mapping

_BLANK = " \t\f"
_LINE_END = re.compile(r"\r\n|\r|\n")
_ENTRY = re.compile(r"((?:[^\\=: \t\f]|\\.)*+)[ \t\f]*[=:]?[ \t\f]*(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))", re.DOTALL)
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}
_SPECIAL = re.compile(r"[^!-~]|[\\=:#!]")


def entries(text: str) -> Iterator[tuple[int, str, str]]:
    """Each entry's first line number, key and value. The key ends at the first `=`, `:` or blank."""
    for number, line in _logical_lines(text):
        if entry := _ENTRY.match(line):
            yield number, _unescaped(entry[1]), _unescaped(entry[2])


def parse(text: str) -> dict[str, str]:
    """The last value of each key."""
    return {key: value for _, key, value in entries(text)}


def dump(values: Mapping[str, str]) -> str:
    return "".join(f"{_escaped(key)}={_escaped(value)}\n" for key, value in values.items())


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """An odd number of backslashes at the end of a line joins the next one to it, unless the line is a comment."""
    first, parts = 0, list[str]()
    for number, natural in enumerate([*_LINE_END.split(text), ""], 1):
        line = natural.lstrip(_BLANK)
        if not parts:
            if not line or line[0] in "#!":
                continue
            first = number
        if (len(line) - len(line.rstrip("\\"))) % 2:
            parts += [line[:-1]] if line[:-1] else []
        else:
            yield first, "".join([*parts, line])
            parts = []


def _unescaped(text: str) -> str:
    if "\\" not in text:
        return text
    plain = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else _CONTROLS.get(found[2], found[2]), text)
    # Java escapes a character beyond the basic plane as two halves.
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _escaped(text: str) -> str:
    def escape(found: re.Match[str]) -> str:
        if found[0] in "\\=:#! ":
            return f"\\{found[0]}"
        units = found[0].encode("utf-16-be", "replace").hex(" ", 2)
        return "".join(f"\\u{unit}" for unit in units.split())

    return _SPECIAL.sub(escape, text)
