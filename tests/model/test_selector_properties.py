"""Label selectors, against what the real API server selects."""

import random
from urllib.parse import urlencode

from hypothesis import given, settings
from hypothesis import strategies as st

from kubectl_explain_sched.model.errors import ExplainError
from kubectl_explain_sched.model.selectors import parse_selector
from tests.support.kube_api import ApiError
from tests.support.objects import config_map

KEYS = ["app", "example.com/tier", "n", "in"]
VALUES = ["web", "Web", "", "1", "10", "007", "a.b-c", "in"]


def clause(rng):
    key, gap = rng.choice(KEYS), rng.choice(["", " "])
    values = f"{gap},{gap}".join(rng.sample(VALUES, rng.randint(1, 3)))
    return rng.choice(
        [
            key,
            f"!{gap}{key}",
            f"{key}{gap}{rng.choice(['=', '==', '!='])}{gap}{rng.choice(VALUES)}",
            f"{key}{gap}{rng.choice('<>')}{gap}{rng.choice(['1', '7', '9'])}",
            f"{key} {rng.choice(['in', 'notin'])}{gap}({gap}{values}{gap})",
        ]
    )


def test_a_selector_picks_what_the_server_picks_and_so_does_our_spelling_of_it(plane):
    rng = random.Random(1)
    labels = {f"c{n}": {key: rng.choice(VALUES) for key in KEYS if rng.random() < 0.7} for n in range(30)}
    plane.create(*(config_map(name, {}, namespace="picked", labels=each) for name, each in labels.items()))

    def picked(text):
        reply = plane.api("GET", f"/api/v1/namespaces/picked/configmaps?{urlencode({'labelSelector': text})}")
        return {item["metadata"]["name"] for item in reply["items"]}

    compared = 0
    for _ in range(200):
        text = rng.choice([",", " , "]).join(clause(rng) for _ in range(rng.randint(1, 3)))
        try:
            theirs = picked(text)
        except ApiError:
            continue
        selector = parse_selector(text)
        assert {name for name, each in labels.items() if selector.matches(each)} == theirs, text
        assert picked(str(selector)) == theirs, text
        compared += 1
    assert compared > 150


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from([*"a1,()!=<> \n\x1b$", " in ", " notin "]), max_size=10).map("".join))
def test_any_text_is_a_selector_or_gets_one_line(text):
    try:
        selector = parse_selector(text)
    except ExplainError as error:
        assert str(error).isprintable()
    else:
        assert bool(selector.requirements) == bool(text.strip())
