"""Measures the speed and memory in docs/performance.md. Run it on an idle machine.

    pip install ".[peers,test]"
    python tests/performance/table.py [MEASURE...]

Every measurement runs in a new single-threaded process, ours and the peers' alike, and counts CPU
seconds without imports unless it says otherwise.
"""

import sys

from tabulate import tabulate

import against_apebench
import against_deepxde
import against_exponax
import against_neuraloperator
import against_sklearn
import against_sklearn_gp
import cross_validation
import features
import harness
import long_runs
import meshes
import own_costs
import page
import planning
import studies

MEASURES = {
    "deepxde": against_deepxde.rows,
    "neuraloperator": against_neuraloperator.rows,
    "apebench": against_apebench.rows,
    "harness": harness.rows,
    "sizes": harness.sizes,
    "memory": harness.memory,
    "bfloat16": own_costs.bfloat16,
    "points": own_costs.points,
    "exponax": against_exponax.rows,
    "sklearn": against_sklearn.rows,
    "gp": against_sklearn_gp.rows,
    "folds": cross_validation.rows,
    "workers": own_costs.workers,
    "growth": own_costs.growth,
    "features": features.rows,
    "meshes": meshes.rows,
    "resuming": long_runs.resuming,
    "checkpoints": long_runs.checkpoints,
    "streaming": long_runs.streaming,
    "page": page.full,
    "studies": studies.rows,
    "planning": planning.rows,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(MEASURES):
        sys.exit(f"unknown measure {unknown.pop()}; expected any of {', '.join(MEASURES)}")
    table = []
    for name in sys.argv[1:] or MEASURES:
        for row in MEASURES[name]():
            print(*row, sep=" | ", file=sys.stderr)
            table.append(row)
    print(tabulate(table, ("Measure", "Result", "From"), "github"))
