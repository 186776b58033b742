"""Inferring an author's attributes and editing them out: what the plugins of the `text` kind share."""
