"""Names: when two are the same, how to tell them apart, and how a message lists them."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice


def folded(name: str) -> str:
    """The same for names that differ only in letter case, spacing or the way that an accent is stored."""
    return " ".join(unicodedata.normalize("NFC", name).split()).casefold()


def distinct_names(names: Sequence[str], taken: Iterable[str] = (), *, verbatim: bool = False) -> tuple[str, ...]:
    """A name that is taken, or that comes again, gets the first free ending of `_2`, `_3` and so on.

    Unless they are `verbatim`, names get plain spaces, letter case tells none apart, and an empty one is called
    after its place: x3.
    """
    key: Callable[[str], str] = str if verbatim else str.casefold
    names = names if verbatim else [" ".join(name.split()) for name in names]
    used, wanted, endings, distinct = set(map(key, taken)), set(map(key, names)), Counter[str](), []
    for position, given in enumerate(names):
        name = stem = given if given or verbatim else f"x{position}"
        while key(name) in used or (name != given and key(name) in wanted):
            endings[key(stem)] += 1
            name = f"{stem}_{endings[key(stem)] + 1}"
        used.add(key(name))
        distinct.append(name)
    return tuple(distinct)


def first_few(texts: Iterable[str], most: int) -> str:
    """`a, b, …`"""
    first = list(islice(texts, most + 1))
    return ", ".join(first[:most]) + ", …" * (len(first) > most)


def quoted_names(names: Iterable[str], most: int = 30) -> str:
    return first_few((f"{name!r:.40}" for name in names), most)
