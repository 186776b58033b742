"""The back end of image classifiers."""
