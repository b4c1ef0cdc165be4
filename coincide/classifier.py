"""`TreeClassifier`: `tree` behind scikit-learn's estimator protocol."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from coincide.analyses.options import Priors
from coincide.analyses.tree_fitting import CriterionLike, tree
from coincide.data.source import open_source
from coincide.errors import CoincideError
from coincide.formula.parsing import parse
from coincide.formula.text import masked, quoted


class TreeClassifier(ClassifierMixin, BaseEstimator):
    """A decision tree for pipelines and searches. The options are those of `coincide.tree`.

    Frames keep their categories, dates and missing values. An array's columns are x0, x1, and
    so on.

    Args:
        formula: The terms to split on, as in "~ age + C(zip)"; by default, every column. With a
            label, as in "churn ~ . - id", `fit` can take the label from X.

    Attributes:
        tree_: The fitted `Tree`, with `rules()`, `plot()`, `to_sql()` and `save()`.
    """

    def __init__(
        self,
        formula: str | None = None,
        *,
        criterion: CriterionLike = "auto",
        splits: str = "binary",
        selection: str = "unbiased",
        prune: bool = True,
        max_depth: int | None = None,
        min_samples_split: int = 2,
        min_samples_leaf: int = 1,
        max_leaf_nodes: int | None = None,
        priors: Priors = None,
        seed: int = 0,
        threads: int | None = None,
        env: Mapping[str, Any] | None = None,
    ) -> None:
        self.formula = formula
        self.criterion = criterion
        self.splits = splits
        self.selection = selection
        self.prune = prune
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_leaf_nodes = max_leaf_nodes
        self.priors = priors
        self.seed = seed
        self.threads = threads
        self.env = env

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> "TreeClassifier":
        """Fit the tree. A given `y` takes the place of the formula's label."""
        options = self.get_params(deep=False)
        columns = self._columns(X, reset=True)
        names = list(columns)
        left, right = _sides(options.pop("formula"), names)
        if y is None and not left:
            raise CoincideError("TreeClassifier requires y to be passed, but the target y is None.")
        if y is not None:
            label = left.strip("`") or _unused("y", columns)
            with suppress(CoincideError):  # X need not hold the formula's label
                terms = parse(f"{left} ~ {right}", names, self.env).right if left else ()
                right = " + ".join(term.text for term in terms) or right  # `.` without the label
            columns[label], left = _labels(X, y), quoted(label)
        weights = None if sample_weight is None else _weights(sample_weight)
        fitted: Any = tree(f"{left} ~ {right}", columns, weights=weights, progress=False, **options)
        self.tree_, self.classes_ = fitted, fitted.model.classes
        if y is not None and np.asarray(y).dtype.kind in "biufU":
            self.classes_ = self.classes_.astype(np.asarray(y).dtype)
        self.feature_importances_ = _by_column(fitted, names)
        self._names = names
        return self

    def predict(self, X: Any) -> np.ndarray:
        columns = self._columns(X, reset=False)
        return self.tree_.predict(columns, threads=self.threads).astype(self.classes_.dtype)

    def predict_proba(self, X: Any) -> np.ndarray:
        columns = self._columns(X, reset=False)
        return self.tree_.predict_proba(columns, threads=self.threads)

    def _columns(self, X: Any, *, reset: bool) -> dict[str, Any]:
        if not reset:
            check_is_fitted(self, "tree_")
        if not hasattr(X, "columns"):
            X = X if hasattr(X, "dtype") or not isinstance(X, list | tuple) else _from_rows(X)
            X = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
            names = [f"x{at}" for at in range(X.shape[1])] if reset else self._names
            return dict(zip(names, X.T, strict=True))
        source = open_source(X)
        if reset or self.formula is None:  # a formula finds its columns by name
            validate_data(self, X, reset=reset, skip_check_array=True)
        by_name = reset or (self.formula is not None and hasattr(self, "feature_names_in_"))
        names = list(source.names) if by_name else self._names
        if len(set(names)) < len(names):
            raise CoincideError("Some columns of X share a name. Rename them.")
        return dict(zip(names, source.fetch(source.names), strict=True))


def _sides(formula: Any, names: list[str]) -> tuple[str, str]:
    if formula is not None and not isinstance(formula, str):
        raise CoincideError(f"formula must be text or None, not a {type(formula).__name__}.")
    formula = formula or "."
    tilde = masked(formula, names).find("~")
    return formula[: max(tilde, 0)].strip(), formula[tilde + 1 :]


def _unused(name: str, columns: Mapping[str, Any]) -> str:
    while name in columns:
        name += "_"
    return name


def _from_rows(rows: Any) -> np.ndarray:
    """Keep numbers beside text as numbers, where numpy would make text of them."""
    array = np.asarray(rows)
    return np.array(rows, object) if array.dtype.kind == "U" else array


def _labels(X: Any, y: Any) -> Any:
    flat = column_or_1d(y, warn=True)
    check_classification_targets(flat)
    check_consistent_length(X, flat)
    return (
        y if hasattr(y, "cat") and getattr(y, "ndim", 1) == 1 else flat
    )  # a series keeps its order


def _weights(given: Any) -> np.ndarray:
    weights = np.asarray(given, np.float64)
    if weights.ndim != 1 or not weights.any():
        raise CoincideError("sample_weight must hold a weight for each row, and not all be zero.")
    return weights


def _by_column(fitted: Any, names: list[str]) -> np.ndarray:
    """Share each term's importance among the columns that it uses."""
    used: dict[str, set[str]] = {}
    for one in fitted.model.inputs:
        used.setdefault(one.term, set()).update(one.columns)
    totals = dict.fromkeys(names, 0.0)
    for term, columns in used.items():
        for name in columns:
            totals[name] += fitted.importances[term] / len(columns)
    return np.array(list(totals.values()))
