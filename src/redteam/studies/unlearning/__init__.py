"""The unlearning study: facts that a model should have forgotten, beside those that it should keep."""
