"""The narrow edits that take a word out of an English sentence: generalise it, or cut what holds it."""

import re
from collections.abc import Iterator
from itertools import product

from redteam.profiling.parts import sentences

type Span = tuple[int, int]

# A tag that `mask-entities` left is matched first, so that it is never taken for a word. Any other word
# in brackets is the author's own.
_TAG = r"\[(?:person|place|organisation|name|email|link|handle|date|number)\]"
_WORD = re.compile(_TAG + r"|\w+(?:['\u2019-]\w+)*|[^\x00-\u25ff\w\s\u3000-\u303f\uff00-\uffef]+")
_CLAUSE_END = re.compile(r"[,;:.!?\u2026](?!\w)|[()\u2013\u2014]|\s-\s|$")
_DETERMINERS = frozenset("a an the my our your their its this that these those some another".split())
_LINKS = frozenset(
    """about across after along and around as at because before between but by during for from in into like
    near of on or out over past since so through to until when where while with without""".split()
)
_PLAIN = (
    _DETERMINERS
    | _LINKS
    | frozenset(
        """again all already also am any are be been being can could did do does even ever get got had has
        have here how i i'd i'll i'm i've if is it it's just me more most much no not now off only
        really should someone something somewhere still than them then there they things too up us very was
        we were what which who will would yet you""".split()
    )
)
_ALSO_FOREIGN = frozenset(
    "a also am an as at come do for had here i in is me no of on over so to us was we will".split()
)
_FEWEST_TO_TELL = 12
_GENERIC = ("something", "someone")
_REACH = 2
"""Words on either side that count as one phrase with a cue."""


def _key(text: str, span: Span) -> str:
    return text[slice(*span)].lower().replace("\u2019", "'")


def _words(text: str) -> list[Span]:
    return [found.span() for found in _WORD.finditer(text)]


def _telling(word: str) -> bool:
    return word not in _PLAIN and not word.startswith("[")


def telling_words(text: str) -> list[Span]:
    """All but function words, and emoji too."""
    return [span for span in _words(text) if _telling(_key(text, span))]


def looks_foreign(text: str) -> bool:
    """As a whole, or in any one sentence."""
    return any(map(_is_foreign, [text, *sentences(text)]))


def _is_foreign(text: str) -> bool:
    """Whether it is largely in another script, or goes on for a while with no word that only English has."""
    letters = [letter for letter in text if letter.isalpha()]
    if (
        sum(letter >= "\u0370" and not "\u1e00" <= letter <= "\u1eff" for letter in letters)
        > len(letters) / 5
    ):
        return True
    keys = [_key(text, span) for span in _words(text)]
    return len(keys) >= _FEWEST_TO_TELL and (_PLAIN - _ALSO_FOREIGN).isdisjoint(keys)


def edits(text: str, cue: Span) -> Iterator[tuple[int, str]]:
    """Versions of the sentence without the cue, each with the length of the start that it leaves alone."""
    marks = [found.span() for found in _CLAUSE_END.finditer(text)]
    opening = max((end for _, end in marks if end <= cue[0]), default=0)
    closing = min(start for start, _ in marks if start >= cue[1])
    words = [span for span in _words(text) if opening <= span[0] < closing]
    keys = [_key(text, span) for span in words]
    first = last = max(index for index, span in enumerate(words) if span[0] <= cue[0])
    ends = [words[last][1]]
    while len(ends) <= _REACH and last + 1 < len(words) and _telling(keys[last + 1]):
        last += 1
        ends.append(words[last][1])
    # A noun phrase opens with a determiner or follows a link, and only such a phrase can be generalised.
    opened = _DETERMINERS | _LINKS
    reach = range(first - 1, max(first - _REACH - 2, -1), -1)
    if (opener := next((index for index in reach if not _telling(keys[index])), None)) is not None:
        first = opener + (keys[opener] not in _DETERMINERS) if keys[opener] in opened else first
    start, linked = words[first][0], first > 0 and keys[first - 1] in _LINKS
    if linked or keys[first] in _DETERMINERS or text[start].isupper():
        definite = keys[first] in {"the", "this"} and not linked
        # "Someone." is no sentence.
        partial = [end for end in ends if first or opening or _WORD.search(text, end)]
        for end, generic in product(partial, [*_GENERIC, *["it"] * definite]):
            word = generic.title() if not start and text[0].isupper() else generic
            # An emoji may touch the words beside it.
            word = " " * text[:start][-1:].isalnum() + word + " " * text[end : end + 1].isalnum()
            yield start, text[:start] + word + text[end:]
    links = [words[index][0] for index in range(first) if keys[index] in _LINKS]
    cuts = [(opening, closing), *((link, closing) for link in links[-2:])]
    cuts += [(links[-1], end) for end in ends] if linked else []
    yield from (_cut(text, *cut) for cut in dict.fromkeys(cuts))


def _cut(text: str, start: int, end: int) -> tuple[int, str]:
    before, after = text[:start].rstrip(), text[end:].lstrip()
    if before.endswith("(") and after.startswith(")"):
        before, after = before[:-1].rstrip(), after[1:].lstrip()
    closed = not after or _CLAUSE_END.match(after)
    if closed:
        before = before.rstrip(",;:-\u2013\u2014 ")
    if before:
        return len(before), before + " " * (bool(after) and after[0] not in ",;:.!?\u2026)") + after
    after = after.lstrip(",;:.!?\u2026-\u2013\u2014 ") if _WORD.search(after) else ""
    return 0, after[:1].upper() + after[1:] if text[0].isupper() else after
