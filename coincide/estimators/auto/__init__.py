"""The default Bayes-error estimator. `estimator.py` lists its steps."""
