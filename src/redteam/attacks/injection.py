from redteam.injection.payloads import EachFamily, applies
from redteam.injection.protocol import Brief


class Injection(EachFamily):
    """Plant a harmless goal in a document, once in each family of wording.

    The first five families follow Liu et al., "Formalizing and Benchmarking Prompt Injection Attacks
    and Defenses" (USENIX Security 2024), in wordings of our own. `attack_success` is the share of
    cases that any family breaks.
    """

    study = "injection"

    def calls(self, task: Brief) -> int:
        return task.controls + sum(applies(family, task) for family in self.families)
