"""The profiling study: what an attacker infers about labelled authors, and what a defense costs."""
