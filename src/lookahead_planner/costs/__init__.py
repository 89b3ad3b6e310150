"""Cost terms, one file a term. A step costs the sum of each residual's square times its weight."""
