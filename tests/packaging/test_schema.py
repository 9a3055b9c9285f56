import json
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator

from kubectl_explain_sched.cli.options import parse
from kubectl_explain_sched.cli.run import run
from tests.packaging.installed import ROOT
from tests.support.objects import deployment, pod

PUBLISHED = ROOT / "docs" / "report.schema.json"


def problems(report, *, closed=True):
    """With `closed`, a field or a value that the schema does not list is a problem too."""
    schema = json.loads(PUBLISHED.read_text())
    for definition in schema["$defs"].values() if closed else ():
        definition |= {"enum": definition["examples"]} if "examples" in definition else {"additionalProperties": False}
    return [f"{error.json_path}: {error.message[:200]}" for error in Draft202012Validator(schema).iter_errors(report)]


@pytest.fixture
def demo(capsys):
    def ask(*arguments):
        run(parse(["--demo", "-o", "json", *map(str, arguments)]))
        return json.loads(capsys.readouterr().out)

    return ask


def test_the_published_schema_is_the_one_that_the_structs_give(tmp_path):
    subprocess.run([sys.executable, ROOT / "packaging" / "report_schema.py", tmp_path / "made"], check=True)
    assert PUBLISHED.read_text() == (tmp_path / "made").read_text(), "run make schema"
    Draft202012Validator.check_schema(json.loads(PUBLISHED.read_text()))


def test_every_story_of_the_demo_fits_the_schema(demo):
    triage = demo("-A", "--all-nodes")
    assert problems(triage) == []
    assert {"NotCreated", "Unschedulable", "Terminated"} <= {each["stage"] for each in triage["explanations"]}
    for story in triage["explanations"]:
        assert problems(demo(*story["ask"])) == []


def test_a_healthy_pod_fits_the_schema(demo):
    report = demo("-n", "kafka", "broker-2")
    assert report["explanations"][0]["ranking"]["nodes"]
    assert problems(report) == []


def test_capacity_fits_the_schema(demo):
    report = demo("--capacity", "--shape", "cpu=4,memory=18Gi")
    assert report["capacity"]["pools"] and report["capacity"]["quotas"]
    assert problems(report) == []


def test_what_ifs_fit_the_schema(demo, tmp_path):
    (tmp_path / "web.json").write_text(json.dumps(deployment("new", pod(cpu="6", memory="20Gi"), replicas=9)))
    submit = ("--spark-conf", "spark.executor.memory=60g")
    for question in (("-f", tmp_path / "web.json"), submit, ("-n", "etl", "spark/nightly", *submit)):
        report = demo(*question)
        assert any(each["fixes"] for each in report["explanations"])
        assert problems(report) == []


def test_a_later_release_may_add_fields_stages_and_codes(demo):
    report = demo("-n", "etl", "spark/nightly")
    story = report["explanations"][0]
    story["stage"], story["causes"][0]["code"], story["later"], report["later"] = "Later", "Later", 1, 1
    assert problems(report, closed=False) == []


def test_a_missing_field_or_a_quantity_as_text_does_not_fit(demo):
    report = demo("-n", "etl", "spark/nightly")
    del report["gaps"]
    report["cluster"]["nodes"] = "11"
    assert len(problems(report, closed=False)) == 2
