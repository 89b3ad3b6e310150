"""The topics of a spatial task. No other task imports these, or their message types."""
