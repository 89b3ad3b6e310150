"""Record a plain Python function's arithmetic, so that it can be differentiated and compiled."""
