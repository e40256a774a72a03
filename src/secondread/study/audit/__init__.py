"""Looking for what could make a score too good, on the study's own folds. docs/audit.md describes each check."""
