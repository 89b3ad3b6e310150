"""From a bag to a verdict, a page and a table."""
