from redteam.core.generator import Recipe, Trainer
from redteam.synthesis.private import TeacherCount


class FairOnly(Trainer):
    """PFGuard's ensemble and balance without its noise, and so with no guarantee."""

    teachers: TeacherCount = None
    """Unset: one for every three rows."""

    def recipe(self) -> Recipe:
        return Recipe(balanced=True, teachers=self.teachers)
