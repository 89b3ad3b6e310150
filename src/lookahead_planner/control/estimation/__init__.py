"""The state of a robot of rigid bodies, from its readings. Start at `state_filter.py`."""
