from redteam.core.generator import Recipe
from redteam.synthesis.private import PrivateTrainer, TeacherCount


class PfGuard(PrivateTrainer):
    """Train a generator that is private and gives each group an equal share.

    After Kim, Roh, Heo and Whang (ICLR 2025): teachers on disjoint parts learn from balanced minibatches,
    and the generator learns only from their clipped and noised feedback. Unlike theirs, every teacher
    answers in every round, so no amplification is claimed; the teachers are linear in public features;
    and the generator is conditioned on the group as well as the label.
    """

    teachers: TeacherCount = None
    """Unset: one for every three rows, by a noisy count."""

    def recipe(self) -> Recipe:
        return Recipe(epsilon=self.epsilon, delta=self.delta, balanced=True, teachers=self.teachers)
