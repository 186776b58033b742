"""Generators of synthetic data: the built-in one, a function, or a finished file."""
