"""The jobs, and how each interface is asked to do them."""

import subprocess
import sys
from functools import cache

import polars as pl

import coincide

LABELLED, UNLABELLED = "label ~ . - guess", "~ . - label - guess"

# The verb, formula and options of each job. Jobs on text alone show what an interface itself costs.
JOBS = {
    "coincidences, text": ("coincidences", "label ~ t0 + t1 + t2", {}),
    "entropy, text": ("entropy", "~ t0 + t1 + t2", {}),
    "coincidences": ("coincidences", LABELLED, {}),
    "bayes_error": ("bayes_error", LABELLED, {}),
    "entropy": ("entropy", UNLABELLED, {}),
    "cardinality": ("cardinality", UNLABELLED, {}),
    "mutual_information": ("mutual_information", LABELLED, {}),
    "divergence": ("divergence", LABELLED, {}),
    "tree": ("tree", LABELLED, {}),
    "importance": ("importance", LABELLED, {}),
    "select": ("select", LABELLED, {}),
    "ambiguity": ("ambiguity", LABELLED, {}),
    "segments": ("segments", LABELLED, {}),
    "learning_curve": ("learning_curve", LABELLED, {}),
    "headroom": ("headroom", LABELLED, {"predictions": "guess"}),
    "report": ("report", LABELLED, {}),
}
INTERFACES = ["pandas", "polars", "lazy", "accessor", "scikit-learn", "file", "command"]
_ESTIMATORS = {"tree": "TreeClassifier", "select": "FeatureSelector"}

# The command's entry point, which then reports its own peak memory.
_COMMAND = """
import atexit
from coincide.cli import main
from tests.benchmarks.timing import peak_memory
atexit.register(lambda: print(peak_memory()))
main()
"""


@cache
def frame(path, library):
    whole = getattr(pl, f"read_{path.suffix[1:]}")(path)
    return whole if library == "polars" else whole.to_pandas()


def call_of(interface, job, path):
    """Return a function that does the job, with its table loaded; or None if there is no way."""
    verb, formula, options = JOBS[job]
    if interface == "command":
        return _command(verb, formula, path, options)
    if interface == "scikit-learn":
        if verb not in _ESTIMATORS:
            return None
        table = frame(path, "pandas")
        inputs, label = table.drop(columns=["label", "guess"]), table["label"]
        return lambda: getattr(coincide, _ESTIMATORS[verb])().fit(inputs, label)
    if interface == "accessor":
        table = frame(path, "pandas")
        return lambda: _shown(getattr(table.coincide, verb)(formula, **options))
    if interface == "file":
        data = path
    else:
        data = frame(path, "polars").lazy() if interface == "lazy" else frame(path, interface)
    return lambda: _shown(getattr(coincide, verb)(formula, data, **options))


def _shown(result):
    """Do what the command does: print the result, and make a report's page."""
    return result.to_html() if hasattr(result, "to_html") else repr(result)


def _command(verb, formula, path, options):
    flags = [f"--{name}={value}" for name, value in options.items()]
    flags += ["--output", path.with_suffix(".html")] if verb == "report" else []
    line = [sys.executable, "-c", _COMMAND, verb.replace("_", "-"), formula, path, *flags]

    def run():
        done = subprocess.run(line, capture_output=True, text=True)
        if done.returncode == 2:
            raise coincide.CoincideError(done.stderr)
        done.check_returncode()
        return float(done.stdout.split()[-1])

    return run
