from vision.conftest import _no_plots  # noqa: F401
