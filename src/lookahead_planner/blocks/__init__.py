"""The block world: its model, search and control."""
