"""Identify a rigid-body model from recordings. Only `residual.py` imports torch."""
