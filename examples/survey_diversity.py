"""Compare the diversity of three sites: python examples/survey_diversity.py [--output DIR]

The survey is simulated, so the truth is known. The meadow was searched hardest and shows the most
species, but at equal coverage the wood is the richer site.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import coincide

# For each site: its species, how uneven they are, and how many individuals were caught.
SITES = {"meadow": (70, 1.0, 1500), "wood": (110, 0.7, 100), "field": (25, 1.4, 400)}


def survey(rng):
    """Return a site-by-species table, as it would come from the field."""
    rows = {}
    for site, (species, unevenness, caught) in SITES.items():
        shares = rng.lognormal(0, unevenness, species)
        rows[site] = pd.Series(rng.multinomial(caught, shares / shares.sum())).add_prefix("sp")
    return pd.DataFrame(rows).T.fillna(0).rename_axis("site").reset_index()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, help="a folder for the plot")
    output = parser.parse_args().output

    long = survey(np.random.default_rng(1)).melt("site", var_name="species", value_name="count")

    def diversity(**options):
        return coincide.cardinality("~ species", long, weights="count", by="site", **options)

    print(diversity(order=[0, 1, 2]), end="\n\n")
    print(diversity(order=0, coverage=0.8))
    if output:
        figure = Figure(figsize=(11, 4), layout="constrained")
        left, right = figure.subplots(1, 2)
        diversity(order=np.linspace(0, 3, 13)).plot(left)
        diversity(order=0).plot(right)
        output.mkdir(parents=True, exist_ok=True)
        figure.savefig(output / "survey_diversity.png", dpi=120)


if __name__ == "__main__":
    main()
