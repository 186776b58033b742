"""The Ray executor. The driver keeps the store and calls the APIs; workers fit, attack and score."""
