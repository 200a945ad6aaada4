"""Users' text, made safe to show."""

import re

# Control characters, line separators, lone surrogates, and marks that reorder the text around them.
_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str, keep: str = "") -> str:
    r"""Return `text` with each control character spelled out, as `\x1b`, but for those in `keep`.

    A label then cannot drive a terminal, break a line, or make a page or a workbook invalid.
    """
    return _UNSAFE.sub(lambda found: found[0] if found[0] in keep else repr(found[0])[1:-1], text)
