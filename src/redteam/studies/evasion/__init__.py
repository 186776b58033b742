"""How an image classifier holds up against small changes to its images."""
