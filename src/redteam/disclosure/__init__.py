"""What the attacks on synthetic data share: their games, a distance between records, and canaries."""
