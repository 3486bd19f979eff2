"""Which spellings are one word: those that differ in letter case, width or a final full stop."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping

from svm_core.data.names import first_few
from svm_core.data.table import Guess

_FINAL_STOP = re.compile(r"(?<=\w)[.。]$")
_WHOLE = re.compile(r"\+?(-?(?:0|[1-9]\d*))(?:[.,]0{1,2}|\.0+)?")
# Genes in pairs, a few letters, or a hash. In any other word, odd letter case is a slip: `payPal`.
_CODE = re.compile(r"(?:([a-z])\1[ /]?)+|[a-z]{1,4}|(?=\D*\d)[\w-]+", re.IGNORECASE | re.ASCII)
_SHORT_WORDS = {"no", "ok", "ja", "si", "sí"}
_MOST_QUOTED = 3


def spelling_key(text: str) -> str:
    """Equal for spellings of one word. Letter case tells short codes apart: `a` from `A`, and `Aa` from `AA`."""
    if not (text.isascii() and text.isalnum()):
        text = _FINAL_STOP.sub("", " ".join(unicodedata.normalize("NFKC", text).split()))
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    letters = list(filter(str.isalpha, text.casefold()))
    is_code = text.isascii() and (len(letters) <= 2 or len(set(letters)) == 1)
    return text if (is_code or len(letters) < 2) and text.lower() not in _SHORT_WORDS else text.casefold()


def commonest_spellings(weights: Mapping[str, float]) -> dict[str, str] | None:
    """Each text's commonest spelling; or None if letter case carries meaning among them, as in `AaBb` and `AABb`."""
    alike = defaultdict(list)
    for text in sorted(weights, key=lambda text: (-weights[text], text)):
        alike[spelling_key(text)].append(text)
    if any(len(texts) > 1 and _differ_in_inner_case(texts) for texts in alike.values()):
        return None
    return {text: texts[0] for texts in alike.values() for text in texts}


def joined_guesses(usual: Mapping[str, str], counts: Mapping[str, int], column: str | None) -> list[Guess]:
    """One, if any text is not in its `usual` spelling. `counts` has each text's rows."""
    if not (respelt := [text for text, spelling in usual.items() if text != spelling]):
        return []
    listed = first_few((f"{text!r:.40} as {usual[text]!r:.40}" for text in respelt), _MOST_QUOTED)
    detail = f"Spellings of one value were joined, reading {listed}. To keep them apart, list the column in verbatim."
    return [Guess("joined_spellings", detail, column, sum(map(counts.__getitem__, respelt)))]


def _differ_in_inner_case(texts: list[str]) -> bool:
    words = {text.rstrip(".") for text in texts if _CODE.fullmatch(text)}
    return sum(word not in (word.lower(), word.upper(), word.title(), word.capitalize()) for word in words) > 1
