"""Learn a model from transitions, in torch. `train.py` has the steps in order."""
