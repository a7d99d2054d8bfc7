"""Default fits of random small models against their exact posteriors: `PYTHONPATH=tests python -m hunt 0 2000`.

  right    the verdict is "Converged", and the posterior is the reference's
  WRONG    the verdict is "Converged", and it is not
  flagged  the verdict is "Not converged"
  failed   an error, or no answer in time
  skipped  the reference is unsure, so nothing was fitted

The exit status is 1 if any run is WRONG, or if more than 2% are flagged or failed.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

import numpy as np
from hunt.generator import random_case
from hunt.outcomes import KINDS, outcome
from hunt.quadrature import Unsure
from hunt.reference import reference
from threadpoolctl import threadpool_limits

MOST_UNCONVERGED, SLOWEST = 0.02, 5


def show(seed, folder):
    case = random_case(seed)
    try:
        rows = [f"{e.statistic!s:32} {e.value:12.5g} ± {e.error:.1g}" for e in reference(case.configurations)]
    except Unsure as doubt:
        rows = [f"The reference is unsure: {doubt}."]
    data = {name: np.where(np.isnan(values), None, values).tolist() for name, values in case.data.items()}
    files = {"model.bug": case.text, "data.json": json.dumps(data), "reference.txt": "\n".join(rows) + "\n"}
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    print(f"# {case.parts}", case.text, *rows, sep="\n")
    print(f"\nbugspy run {folder / 'model.bug'} --data {folder / 'data.json'} --seed {seed}")


def hunt(seeds, limit):
    outcomes = []
    for seed in seeds:
        outcomes.append(outcome(seed, limit))
        if outcomes[-1].kind != "right":
            print(outcomes[-1], flush=True)
    print("\nThe slowest:", *sorted(outcomes, key=lambda each: -each.seconds)[:SLOWEST], sep="\n")
    counts = Counter(each.kind for each in outcomes)
    runs, seconds = len(outcomes) - counts["skipped"], sum(each.seconds for each in outcomes)
    print(f"\n{runs} runs in {seconds:.0f} CPU seconds: " + ", ".join(f"{counts[kind]} {kind}" for kind in KINDS))
    return counts["WRONG"] > 0 or counts["flagged"] + counts["failed"] > MOST_UNCONVERGED * runs


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("first", type=int, nargs="?", default=0, help="the first seed")
    parser.add_argument("count", type=int, nargs="?", default=100, help="how many seeds")
    parser.add_argument("--limit", type=float, default=30, help="CPU seconds for one run")
    parser.add_argument("--only", default="", metavar="TEXT", help="run only the models whose parts have this text")
    parser.add_argument("--show", type=int, metavar="SEED", help="print one model, and write its data and reference")
    parser.add_argument("--to", type=Path, metavar="FOLDER", help="where --show writes; by default hunt-SEED")
    options = parser.parse_args()
    with threadpool_limits(1):
        if options.show is not None:
            return show(options.show, options.to or Path(f"hunt-{options.show}"))
        seeds = range(options.first, options.first + options.count)
        return hunt((seed for seed in seeds if options.only in random_case(seed).parts), options.limit)


sys.exit(main())
