"""What makes a search quicker and lets it see further: a policy, a value, and LQR near the goal."""
