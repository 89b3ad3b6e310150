"""Reach goals among obstacles: routes, and what happens while the arm is on one."""
