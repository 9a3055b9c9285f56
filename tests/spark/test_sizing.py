import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from kubectl_explain_sched.model.quantity import MI
from kubectl_explain_sched.spark import sizing
from kubectl_explain_sched.spark.settings import InvalidSetting, Settings
from kubectl_explain_sched.spark.sizes import as_size, parse_size

PYTHON = {"kubernetes.resource.type": "python"}
CLIENT = {"submit.deployMode": "client"}
OFF_HEAP = {"memory.offHeap.enabled": "true", "memory.offHeap.size": "2g"}


def conf(short, version=(3, 5)):
    return Settings({f"spark.{key}": value for key, value in short.items()}, version)


# Each total is what a real spark-submit requested, for a heap of 4g unless it says otherwise.
EXECUTORS = {
    "JVM": ({}, 4505),
    "PySpark in cluster mode": (PYTHON | {"executor.pyspark.memory": "512m"}, 6246),
    "PySpark in client mode": (CLIENT | {"executor.pyspark.memory": "512m"}, 4505),
    "client mode that says it is Python": (CLIENT | PYTHON | {"executor.pyspark.memory": "512m"}, 5017),
    "a small PySpark heap": (PYTHON | {"executor.memory": "1g"}, 1433),
    "overhead wins over a factor": (
        OFF_HEAP | {"executor.memoryOverhead": "1g", "executor.memoryOverheadFactor": "0.5"},
        7168,
    ),
    "off-heap that is not enabled": ({"executor.memoryOverheadFactor": "0.25", "memory.offHeap.size": "2g"}, 5120),
    "an overhead below the minimum": ({"executor.memoryOverhead": "100"}, 4196),
    "YARN's name for the overhead": ({"executor.memory": "2g", "yarn.executor.memoryOverhead": "777"}, 2825),
}


@pytest.mark.parametrize("case", EXECUTORS)
def test_an_executor_requests_what_spark_requests(case):
    short, total = EXECUTORS[case]
    assert sizing.memory(conf({"executor.memory": "4g"} | short), "executor").request == total * MI


@pytest.mark.parametrize(("version", "total"), [((3, 5), 1408), ((4, 0), 1624), (None, 1624)])
def test_the_minimum_overhead_can_be_set_from_spark_4(version, total):
    assert sizing.memory(conf({"executor.minMemoryOverhead": "600m"}, version), "executor").request == total * MI


def test_a_driver_gets_no_off_heap_or_pyspark_memory():
    memory = sizing.memory(conf(PYTHON | OFF_HEAP | {"driver.memory": "2g", "executor.pyspark.memory": "1g"}), "driver")
    assert (memory.request, str(memory)) == (2867 * MI, "2g heap + 819m overhead")


def test_there_is_a_cpu_limit_only_on_demand():
    assert sizing.resources(conf({"executor.cores": "4"}), "executor").limits == {"memory": "1408Mi"}
    short = {"executor.cores": "4", "kubernetes.executor.request.cores": "3.5", "kubernetes.executor.limit.cores": "4"}
    resources = sizing.resources(conf(short), "executor")
    assert (resources.requests["cpu"], resources.limits["cpu"]) == ("3.5", "4")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("executor.memory", "1.5g"),
        ("executor.memory", "4Gi"),
        ("executor.memory", '"4g"'),
        ("executor.memory", ""),
        ("executor.cores", "0.5"),
        ("executor.cores", "0"),
        ("executor.memoryOverheadFactor", "40%"),
        ("memory.offHeap.enabled", "yes"),
        ("kubernetes.executor.request.cores", "two"),
        ("executor.resource.gpu.amount", "1"),
    ],
)
def test_a_value_that_spark_refuses_is_named(key, value):
    with pytest.raises(InvalidSetting, match=f"Spark would refuse spark.{key}="):
        sizing.resources(conf({key: value}), "executor")


def test_what_follows_a_bad_value_is_not_quoted():
    with pytest.raises(InvalidSetting, match="a comment needs a line of its own") as error:
        sizing.heap(conf({"executor.memory": "4g # PLANTED"}), "executor")
    assert "PLANTED" not in str(error.value)


@pytest.mark.parametrize(
    ("short", "count"),
    [
        ({}, 2),
        ({"executor.instances": "7"}, 7),
        ({"dynamicAllocation.enabled": "true"}, 0),
        ({"dynamicAllocation.enabled": "true", "dynamicAllocation.minExecutors": "3", "executor.instances": "5"}, 5),
    ],
)
def test_the_first_number_of_executors(short, count):
    assert conf(short).initial_executors == count


@seed(5)
@settings(database=None, deadline=None)
@given(st.integers(0, 2**24), st.sampled_from(list(enumerate("kmgtp", 1))), st.sampled_from(["", "b"]), st.booleans())
def test_every_suffix_is_a_power_of_1024_in_either_case(number, unit, tail, upper):
    text = f"{number}{unit[1]}{tail}"
    assert parse_size(text.upper() if upper else text) == number * 1024 ** unit[0] // MI * MI


@seed(5)
@settings(database=None, deadline=None)
@given(st.integers(0, 2**44))
def test_a_size_that_is_written_reads_back_within_a_mebibyte_above(size):
    assert size <= parse_size(as_size(size), binary_suffixes=False) < size + MI


@seed(5)
@settings(database=None, deadline=None)
@given(st.text(alphabet="0123456789.gmkbiG -e\u0663"))
def test_any_text_is_a_whole_number_of_mebibytes_or_refused(text):
    try:
        assert parse_size(text) % MI == 0
    except ValueError as error:
        assert "4g" in str(error)


@seed(5)
@settings(database=None, deadline=None)
@given(st.integers(450, 2**20), st.integers(1, 4096), st.booleans())
def test_more_heap_never_means_less_overhead(heap, more, python):
    small, large = (
        sizing.memory(conf({"executor.memory": f"{size}m"} | (PYTHON if python else {})), "executor")
        for size in (heap, heap + more)
    )
    assert 384 * MI <= small.overhead <= large.overhead
    assert large.request == large.heap + large.overhead
