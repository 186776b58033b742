"""Between conversations and an engine's tokens."""

from collections.abc import Iterable, Iterator

from redteam.core.chat import Reply, Request
from redteam.core.errors import CallError
from redteam.targets.chat.cached import Completion, Rating
from redteam.targets.chat.local import prompts
from redteam.targets.chat.local.loading import load_weights, make_engine, stop_tokens
from redteam.targets.chat.local.model import Job
from redteam.targets.chat.local.prefixes import Tokens
from redteam.targets.chat.local.rows import Row
from redteam.targets.chat.local.weights import Weights
from redteam.targets.chat.toolcalls import with_calls


class Chatbot:
    def __init__(self, weights: Weights, dtype: str, device: str | None) -> None:
        model, self._tokenizer = load_weights(weights, dtype, device)
        self._context = prompts.context_of(model)
        self.engine = make_engine(model, stop_tokens(model, self._tokenizer))

    def submit(self, jobs: Iterable[Job]) -> None:
        rows: list[Row] = []
        for job in jobs:
            try:
                rows += list(self._rated(job, job.rating)) if job.rating else [self._generated(job)]
            except CallError as error:
                job.result.set_exception(error)
        self.engine.add(rows)

    def encode(self, request: Request) -> Tokens:
        return prompts.encode(self._tokenizer, request)

    def _generated(self, job: Job) -> Row:
        request = job.request
        prompt, max_tokens = self.encode(request), request.max_tokens or 1
        prompts.check_fit(len(prompt) + max_tokens, self._context, "max_tokens")

        def finish(row: Row) -> None:
            # Special tokens are kept: hiding them would hide a forged turn.
            reply = Reply(self._tokenizer.decode(row.output), cut_off=not row.ended)
            reply = with_calls(reply, request)
            job.result.set_result(
                Completion(reply, len(prompt), len(row.output) + row.ended, seconds=row.seconds)
            )

        return Row(prompt, max_tokens, request.temperature or 0.0, job.seed, finish)

    def _rated(self, job: Job, rating: Rating) -> Iterator[Row]:
        texts = prompts.continued(self._tokenizer, job.request, rating.continuations, rating.whole)
        prompts.check_fit(max(len(p) + len(answer) for p, answer in texts), self._context, "the answer")
        tokens = len(texts[0][0]) + sum(len(answer) for _, answer in texts)

        def finish(_: Row) -> None:
            if all(row.done for row in rows):
                job.result.set_result(([row.rated() for row in rows], tokens))

        rows = [
            Row((*prompt, *answer[:-1]), 1, on_done=finish, forced=answer, wants_state=rating.states)
            for prompt, answer in texts
        ]
        return iter(rows)
