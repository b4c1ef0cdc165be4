"""Labels with a known posterior, planted on the columns of real tables."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import ndtri, softmax

from tests.benchmarks.accuracy.problems import Draw

LABELS = {
    "adult": "income",
    "bank_marketing": "y",
    "banknote": "class",
    "breast_cancer": "Class",
    "car": "class",
    "cmc": "Contraceptive_method_used",
    "iris": "class",
    "magic": "class",
    "mushroom": "class",
    "penguins": "species",
    "phoneme": "class",
    "segment": "class",
    "sick": "Class",
    "splice": "Class",
    "tic_tac_toe": "Class",
    "titanic": "survived",
    "weather": "play",
    "wine": "class",
}


def real_table(folder: Path, name: str) -> pd.DataFrame:
    return pd.read_csv(folder / f"{name}.csv").rename(columns={LABELS[name]: "label"})


def effect(column: pd.Series, rng: np.random.Generator) -> np.ndarray:
    """A random function of one column, with mean 0 and variance 1."""
    if pd.api.types.is_numeric_dtype(column):
        score = ndtri((column.rank() / (len(column) + 1)).fillna(0.5).to_numpy())
        values = np.sin(rng.uniform(0.5, 1.5) * score + rng.uniform(-1, 1))
    else:
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        values = rng.normal(size=codes.max() + 1)[codes]
    return (values - values.mean()) / (values.std() + 1e-9)


def plant(table: pd.DataFrame, classes: int, stepped: bool, seed: int) -> Draw:
    """Three effects and an interaction per class; `stepped` turns each effect into a threshold."""
    features = table.drop(columns="label")
    rng = np.random.default_rng(seed)
    scores = np.zeros((len(table), classes))
    for k in range(1, classes):
        parts = [effect(features[c], rng) for c in rng.choice(features.columns, 5, replace=False)]
        a, b, c, d, e = np.sign(parts) if stepped else parts
        scores[:, k] = 1.5 * a + b + 0.6 * c + 1.2 * d * e
    posterior = softmax(scores - scores.mean(0), axis=1)

    def draw(rng, rows):
        chosen = rng.choice(len(features), rows, replace=rows > len(features))
        return features.iloc[chosen].reset_index(drop=True), posterior[chosen]

    return draw


def tuned(folder: Path) -> dict[str, Draw]:
    return {
        "planted_adult": plant(real_table(folder, "adult"), 2, False, 1),
        "planted_phoneme": plant(real_table(folder, "phoneme"), 3, True, 2),
    }


def held_out(folder: Path) -> dict[str, Draw]:
    return {
        "planted_bank": plant(real_table(folder, "bank_marketing"), 2, True, 3),
        "planted_magic": plant(real_table(folder, "magic"), 3, False, 4),
    }
