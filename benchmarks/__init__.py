"""Speed and memory measurements. Run `python -m benchmarks` from a checkout."""
