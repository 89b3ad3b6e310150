"""A robot in space: its URDF as a tree of links, their frames, and their shapes as spheres."""
