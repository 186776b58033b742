"""Image classifiers as tensors: evasion attacks, reprogramming and adversarial training."""
