"""Several ways of doing a study, on the same folds."""
