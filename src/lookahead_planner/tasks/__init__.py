"""What is wanted: robot, Gymnasium and grid tasks, their settings and their file."""
