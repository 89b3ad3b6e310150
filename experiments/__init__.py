"""Ideas that were measured and left out of the product. Run them from a checkout."""
