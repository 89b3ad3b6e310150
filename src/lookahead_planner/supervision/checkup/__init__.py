"""Whether a running robot fits a task and a model, as `lookahead check` tells it."""
