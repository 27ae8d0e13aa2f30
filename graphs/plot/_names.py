"""Names cut to fit a picture, in such a way that different names stay different."""

import textwrap
from collections import defaultdict
from collections.abc import Hashable, Iterable

LONGEST_NAME = 28
_LONGEST_LABEL, _LINE = 44, 18


def short_names(names: Iterable[Hashable], longest: int = LONGEST_NAME) -> list[str]:
    """Names on one line each. A long one loses its middle, unless that is where it differs from another."""
    texts = [_printable(name) for name in names]
    half = longest // 2
    short = [text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}" for text in texts]
    for group in _confused(short):
        alike = [len(set(letters)) == 1 for letters in zip(*(texts[at] for at in group), strict=False)]
        start = max(0, [*alike, False].index(False) - longest // 6)
        for at in group:
            short[at] = _around(texts[at], start, longest)
    for group in _confused(short):
        for at in group:
            short[at] = texts[at]
    return short


def node_labels(nodes: Iterable[Hashable]) -> list[str]:
    """Names for a network. A long one is folded into lines, which take less room than one long line."""
    return [_folded(name) for name in short_names(nodes, _LONGEST_LABEL)]


def _folded(text: str) -> str:
    if len(text) <= _LINE:
        return text
    words = textwrap.wrap(text, max(_LINE - 4, len(text) // 2 + 3), break_long_words=False)
    return "\n".join(line for word in words for line in _parts(word))


def _parts(word: str) -> list[str]:
    """A line that is still too long, cut in two: after a joining mark near its middle if there is one."""
    if len(word) <= LONGEST_NAME:
        return [word]
    middle = len(word) // 2
    cuts = [at + 1 for at, letter in enumerate(word) if letter in "_.-/…" and abs(at - middle) < middle / 2]
    cut = min(cuts, key=lambda at: abs(at - middle), default=middle)
    return [word[:cut], word[cut:]]


def _printable(name: Hashable) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in " ".join(str(name).split()))


def _confused(texts: list[str]) -> list[list[int]]:
    places = defaultdict(list)
    for at, text in enumerate(texts):
        places[text].append(at)
    return [group for group in places.values() if len(group) > 1]


def _around(text: str, start: int, longest: int) -> str:
    """The beginning of a text, and the stretch from `start`."""
    head = longest // 3
    kept = text if start <= head else f"{text[:head]}…{text[start:]}"
    return kept if len(kept) <= longest else f"{kept[: longest - 1]}…"
