"""Measures of text that several studies share."""
