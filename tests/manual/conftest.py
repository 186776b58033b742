from manual.scripts import imported  # noqa: F401
