"""Making many runs of a scenario. Every study, `explain`, `check` and `fit` get theirs from `Evaluator`."""
