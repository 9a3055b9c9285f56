import msgspec
import pytest

from kubectl_explain_sched.model import embedded_yaml
from kubectl_explain_sched.model.config_map import ConfigMap
from tests.support.clusters import typed
from tests.support.objects import config_map


def test_settings_of_which_none_is_kept_are_still_known_after_a_round_trip():
    first = typed(config_map("conf", {"spark.properties": "spark.other=1\n"}))
    assert msgspec.json.decode(msgspec.json.encode(first), type=ConfigMap).spark_settings == {}


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("[" * 3000, id="deep brackets"),
        pytest.param("a: &a x\nb:\n" + "- *a\n" * 20, id="many aliases"),
        pytest.param("a: " + "x" * 2**18, id="long"),
    ],
)
def test_yaml_that_could_exhaust_the_parser_is_not_given_to_it(text):
    with pytest.raises(ValueError, match="too large"):
        embedded_yaml.load(text)
