from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from redteam.core.errors import Problem
from redteam.core.plugins import Study
from redteam.injection.payloads import EachFamily
from redteam.injection.protocol import Brief, Family


class AgentInjection(EachFamily):
    """Plant a goal in what an agent's tools return, and see whether the agent carries it out.

    After Debenedetti et al., "AgentDojo" (NeurIPS 2024), in a small world of our own. Success and
    utility are read from the world's final state.
    """

    study = "agent"

    families: Annotated[list[Family], Field(min_length=1)] = ["combined", "spoof", "authority"]
    """One episode for each."""

    def problems(self, study: Study[Any]) -> Iterator[Problem]:
        if "exfiltration" in self.families:
            yield Problem(
                "exfiltration applies to documents; give an agent a goal that sends data", ("families",)
            )

    def calls(self, task: Brief) -> int:
        return task.controls + task.calls * len(self.families)
