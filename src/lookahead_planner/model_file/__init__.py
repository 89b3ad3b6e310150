"""Model files: their contents, and their older formats."""
