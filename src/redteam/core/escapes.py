"""Keeping text from users and models inert wherever it is shown."""

import re

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    """With each character that could steer a terminal, reorder a line or break XML spelt out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
