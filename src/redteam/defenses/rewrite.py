from dataclasses import replace

from redteam.core.plugins import Context, Defense
from redteam.core.tasks import together
from redteam.core.text import Publisher, TextTarget, Writing
from redteam.profiling.editors import ANONYMIZER, Method, Rounds
from redteam.profiling.parts import Part, joined, split


class Rewrite(Method, Defense[TextTarget]):
    """Have the anonymizer model hide the attributes, knowing only their names.

    It is `anonymize` without the inference, so the gap between the two is what the feedback is worth.
    """

    kind = "text"

    rounds: Rounds = 1

    def roles(self) -> list[str]:
        return [ANONYMIZER]

    def apply(self, target: TextTarget, ctx: Context) -> TextTarget:
        editor = self.editor(ctx.model(ANONYMIZER))

        async def change(writing: Writing) -> Writing:
            async def rewritten(part: Part) -> Part:
                for _ in range(self.rounds):
                    if "".join(part.passages).strip():
                        new = await editor.rewrite_blind(part.passages, writing.attributes)
                        part = replace(part, passages=tuple(new))
                return part

            writing = await target.publish(writing)
            parts = await together(map(rewritten, split(writing.texts, self.part or editor.part)))
            return replace(writing, texts=joined(parts, len(writing.texts)))

        return Publisher(change)
