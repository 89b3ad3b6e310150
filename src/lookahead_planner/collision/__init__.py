"""Distances between a robot's spheres and obstacles, at poses and along paths."""
