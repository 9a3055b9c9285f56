"""A slice of `make parity`, on the default release."""

from tests.parity.oracle import oracle_for
from tests.parity.run import check
from tests.parity.scenario import scenario
from tests.parity.tally import SCORERS, Tally
from tests.support.tools import DEFAULT_VERSION


def test_a_seed_always_gives_the_same_scenario():
    assert scenario(5, DEFAULT_VERSION) == scenario(5, DEFAULT_VERSION) != scenario(6, DEFAULT_VERSION)


def test_the_engine_agrees_with_the_real_scheduler_on_random_clusters():
    tally = Tally()
    with oracle_for(DEFAULT_VERSION) as oracle:
        found = [paragraph for seed in range(12) for paragraph in check(oracle, seed, tally)]
    assert not found, "\n".join(found)
    assert not {"preemption chooses among nodes", *(f"score: {plugin}" for plugin in SCORERS)} & set(tally.never)
