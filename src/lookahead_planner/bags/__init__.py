"""Recordings in the rosbag2 format."""
