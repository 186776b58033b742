from redteam.core.records import Records, Texts
from redteam.disclosure.games import AttributeAttack, Lineup


class AttributeDisclosure(AttributeAttack):
    """Infer one column of a person from the synthetic record that is nearest in all the others.

    After Anonymeter (Giomi et al., PETS 2023). What it also gets right about held-out people is knowledge
    of the population, and is not counted as disclosure.
    """

    def guess(self, synthetic: Records, lineup: Lineup) -> Texts:
        _, rows = lineup.distance.nearest(lineup.candidates, synthetic, without=[lineup.hidden])
        return synthetic.columns[lineup.hidden][rows[:, 0]]
