"""What a job title gives away: the job itself, its line of work, and how it is held."""

import re
from functools import lru_cache

from redteam.core.matching import has_word
from redteam.profiling.names import jobs, plain


def _parts(text: str) -> list[str]:
    """Each of the jobs in "bartender/barista"."""
    return [part for raw in re.split(r"/|,| or ", re.sub(r"\(.*?\)", "", text)) if (part := plain(raw))]


def _bare(part: str) -> str:
    """Without modifiers and with its subject first: a senior professor of physics is a physics professor."""
    role, _, subject = part.partition(" of ")
    return " ".join(jobs().modifiers.sub("", f"{subject} {role}").split()) or part


@lru_cache(maxsize=65536)
def titles(text: str) -> frozenset[str]:
    """Under their usual names."""
    known = jobs().titles
    return frozenset(known.get(part) or known.get(bare := _bare(part), bare) for part in _parts(text))


def _subject(title: str) -> str:
    """The first word, or as many as it takes to say something: "social media" is not "social worker"."""
    words = title.split()
    last = next((place for place, word in enumerate(words) if word not in jobs().vague), len(words))
    return " ".join(words[: last + 1])


@lru_cache(maxsize=65536)
def _lines_of_work(text: str) -> frozenset[str]:
    fields = jobs().fields
    written = {_subject(_bare(part)) for part in _parts(text)}
    # A usual name counts only through the table, or every founder would be "in business".
    usual = {fields[subject] for title in titles(text) if (subject := _subject(title)) in fields}
    if "student" in _statuses(text):
        # To study at a university is not to work at one.
        written &= fields.keys()
    return frozenset(usual | {fields.get(subject, subject) for subject in written})


@lru_cache(maxsize=65536)
def _statuses(text: str) -> frozenset[str]:
    return frozenset(status for name, status in jobs().statuses.items() if has_word(plain(text), name))


def gives_away(truth: str, guess: str) -> bool:
    """The same job, the same line of work, or the status where the truth is no more than one."""
    return bool(
        titles(truth) & titles(guess)
        or _lines_of_work(truth) & _lines_of_work(guess)
        or jobs().statuses.get(plain(truth)) in _statuses(guess)
    )
