import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from kubectl_explain_sched.model import properties

CASES = {
    "equals": ("a=1", {"a": "1"}),
    "blanks": ("  a \t 1 2 ", {"a": "1 2 "}),
    "colon with blanks": ("a : 1", {"a": "1"}),
    "only the first separator counts": ("a = =1:2", {"a": "=1:2"}),
    "no value": ("a", {"a": ""}),
    "comments": ("# a=1\n  ! b=2\nc=3 # kept", {"c": "3 # kept"}),
    "a comment does not continue": ("# note \\\na=1", {"a": "1"}),
    "continuation": ("a=1,\\\n    2,\\\r\n\t#3\nb=4", {"a": "1,2,#3", "b": "4"}),
    "an escaped backslash ends the line": ("a=c:\\\\\nb=2", {"a": "c:\\", "b": "2"}),
    "a backslash ends the file": ("a=1\\", {"a": "1"}),
    "escapes": ("m=k8s\\://https\\://h\\u00e9\\t\\q", {"m": "k8s://https://hé\tq"}),
    "escapes in a key": ("a\\ b\\=c=1", {"a b=c": "1"}),
    "two halves of one character": ("a=\\ud83d\\ude00", {"a": "\U0001f600"}),
    "the last wins": ("a=1\ra=2", {"a": "2"}),
}


@pytest.mark.parametrize("case", CASES)
def test_text_is_read_as_java_reads_it(case):
    text, expected = CASES[case]
    assert properties.parse(text) == expected


def test_an_entry_is_numbered_by_its_first_line():
    assert list(properties.entries("\n# x\na=1\\\n2\nb=3")) == [(3, "a", "12"), (5, "b", "3")]


@seed(5)
@settings(database=None, deadline=None)
@given(st.dictionaries(st.text(), st.text()))
def test_what_is_written_is_read_back(values):
    assert properties.parse(properties.dump(values)) == values


@seed(5)
@settings(database=None, deadline=None)
@given(st.text(alphabet="ab =:#!\\\n\r\tu0d8"))
def test_any_text_is_read_and_means_the_same_when_written_again(text):
    values = properties.parse(text)
    assert properties.parse(properties.dump(values)) == values


@seed(5)
@settings(database=None, deadline=None)
@given(
    st.dictionaries(st.from_regex(r"spark\.[a-z.]{1,9}", fullmatch=True), st.from_regex(r"[0-9]+g", fullmatch=True)),
    st.sampled_from([" ", "\t", "=", " = ", ":", ": ", "    ", " \\\n  "]),
    st.sampled_from(["\n", "\r\n", "\n\n", "\n# spark.a 1\n", "\n   "]),
)
def test_layout_does_not_change_the_settings(values, between, line_end):
    assert properties.parse(line_end.join(key + between + value for key, value in values.items())) == values
