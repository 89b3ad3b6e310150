"""Moving a robot with no model, to collect data."""
