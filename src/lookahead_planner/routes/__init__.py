"""Inverse kinematics, and timed routes round obstacles."""
