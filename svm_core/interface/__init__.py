"""What a Python user holds: `Model`, and the estimators for tables. The work is done by `workflows`."""
