"""What `Planner` delegates to: one controller for joints, and one for grids."""
