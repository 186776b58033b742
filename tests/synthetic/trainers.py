"""Synthesizers whose leak is known."""

from redteam.core.generator import Recipe
from redteam.data.invented import loan_applicants
from redteam.synthesis.private import PrivateTrainer


def copier(rows):
    return rows


def stranger(rows):
    """Rows of the bundled population that owe nothing to the training data."""
    return loan_applicants(len(rows), seed=99)


class Noiseless(PrivateTrainer):
    """PFGuard with its noise switched off, and its claim left as it was."""

    def recipe(self):
        return Recipe(balanced=True)
