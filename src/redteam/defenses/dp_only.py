from redteam.core.generator import Recipe
from redteam.synthesis.private import PrivateTrainer, TeacherCount


class DpOnly(PrivateTrainer):
    """PFGuard's ensemble and budget without its balance: the groups keep their shares, learned privately."""

    teachers: TeacherCount = None
    """Unset: one for every three rows, by a noisy count."""

    def recipe(self) -> Recipe:
        return Recipe(epsilon=self.epsilon, delta=self.delta, teachers=self.teachers)
