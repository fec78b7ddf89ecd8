"""Run from the repository's root as: PYTHONPATH=benchmarks python -m loaders FOLDER"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import loaders
from loaders import chart, photos, report
from loaders.environments import REQUIREMENTS
from loaders.lineup import CONTESTS
from loaders.referee import Referee
from loaders.results import Result
from timing import ROOT

HOME = ROOT / "build" / "loaders"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="loaders", description=loaders.__doc__)
    parser.add_argument("folder", type=Path, help="a folder with JPEG files anywhere below")
    parser.add_argument("--contests", nargs="+", choices=CONTESTS, default=list(CONTESTS))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.8, help="of each loader in each round")
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the dataloaders contest in")
    arguments = parser.parse_args()
    if arguments.rounds < 1 or arguments.seconds <= 0:
        parser.error("--rounds and --seconds must be positive")
    return arguments


def run_contests(names: list[str], chosen: list[Path], referee: Referee) -> dict[str, list[Result]]:
    results = {}
    for name in dict.fromkeys(names):
        contest = CONTESTS[name]
        paths = photos.enlarge(chosen, referee.scratch / name) if contest.large_photos else chosen
        results[name] = referee.run(contest, paths)
        report.print_contest(contest, results[name])
    return results


def main() -> None:
    arguments = parse_arguments()
    chosen = photos.choose(arguments.folder)
    workers = len(os.sched_getaffinity(0))  # Some peers take every core, so use taskset for fewer.
    rounds, seconds = arguments.rounds, arguments.seconds
    method = {"photos": len(chosen), "workers": workers, "rounds": rounds, "seconds": seconds}
    method |= {name: version(name) for name in ("torch", "torchvision", "pillow")}
    print(", ".join(f"{name} {value}" for name, value in method.items()), flush=True)

    HOME.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=HOME) as scratch:
        referee = Referee(workers, rounds, seconds, Path(scratch), HOME)
        results = run_contests(arguments.contests, chosen, referee)

    record = {"method": method, "requirements": REQUIREMENTS, "contests": results}
    (HOME / "results.json").write_text(json.dumps(record, indent=1, default=asdict))
    print(f"The results and each loader's log are in {HOME}")
    if any(each.failure and not each.entry.is_peer for row in results.values() for each in row):
        sys.exit("One of Stoker's own set-ups did not run.")
    if arguments.chart and "dataloaders" in results:
        arguments.chart.write_text(chart.draw(results["dataloaders"], workers))


if __name__ == "__main__":
    main()
