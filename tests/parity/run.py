"""Compare the engine with real kube-schedulers on random clusters.

python -m tests.parity.run                                        # every release
python -m tests.parity.run --version 1.32.3 --seed 17             # one scenario again
python -m tests.parity.run --version 1.32.3 --seed 17 --save DIR  # and its objects, for --snapshot
"""

import argparse
import json
import sys
import traceback
from pathlib import Path

from tests.parity.compare import differences
from tests.parity.oracle import oracle_for
from tests.parity.scenario import scenario
from tests.parity.tally import Tally
from tests.support.tools import VERSIONS

SCENARIOS_PER_RELEASE = 24


def check(oracle, seed, tally, save=None):
    """A paragraph for each probe of one scenario on which the engine and the scheduler disagree."""
    version, found = oracle.version, []
    made = scenario(seed, version)
    served, answers = oracle.ask(made)
    if save:
        _save(save / f"{version}-{seed}", [*served, *(answer.pod for answer in answers)], made.profile)
    for answer in answers:
        tally.add(answer)
        try:
            lines = differences(served, made.profile, version, answer)
        except Exception:
            lines = [traceback.format_exc(limit=-3)]
        if lines:
            found.append("\n  ".join([f"--version {version} --seed {seed}: {answer.pod['metadata']['name']}", *lines]))
    return found


def _save(directory, objects, profile):
    directory.mkdir(parents=True, exist_ok=True)
    config = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    (directory / "cluster.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}, indent=1)
    )
    (directory / "scheduler.json").write_text(json.dumps(config | {"profiles": [profile]}, indent=1))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--version", action="append", choices=VERSIONS, help="only this release; repeatable")
    parser.add_argument("--seed", action="append", type=int, help="only this scenario; repeatable")
    parser.add_argument("--scenarios", type=int, default=SCENARIOS_PER_RELEASE, help="how many for each release")
    parser.add_argument("--first-seed", type=int, default=0, help="start elsewhere, for clusters not yet tried")
    parser.add_argument("--save", type=Path, help="write each scenario's objects and profile under this directory")
    options = parser.parse_args()

    tally, different = Tally(), 0
    for version in options.version or VERSIONS:
        first = options.first_seed + VERSIONS.index(version) * options.scenarios
        with oracle_for(version) as oracle:
            for seed in options.seed or range(first, first + options.scenarios):
                for paragraph in check(oracle, seed, tally, options.save):
                    different += 1
                    print(paragraph, flush=True)
        print(f"After {version}: {tally.probes} probes, {different} differ", flush=True)

    # Some reasons belong to some releases, and some are rare, so only a whole run must reach them all.
    whole = not options.version and not options.seed and options.scenarios >= SCENARIOS_PER_RELEASE
    if not options.seed:
        print(f"\nProbes in which the real scheduler showed each behaviour:\n{tally}\n")
    never = tally.never if whole else []
    for what in never:
        print(f"Never occurred: {what}")
    print(f"{tally.probes} probes, {different} differ")
    sys.exit(1 if different or never else 0)


if __name__ == "__main__":
    main()
