"""The words that a text is indexed and searched by. Both databases index these, so both find the same."""

import re
import unicodedata
from collections.abc import Iterator

from Stemmer import Stemmer

_WORD_CHARACTERS = 40
# Thai, Japanese, Chinese and Korean, whose words are found by pairs of characters.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_RUNS = re.compile(rf"([{_UNSPACED}]+)|([^\W_{_UNSPACED}]+)")
_FILLERS = re.compile(
    "a|about|am|an|and|are|as|at|be|been|but|by|can|could|d|did|do|does|for|from|had|has|have|he|her|his|how|i|if|in|is"
    "|it|its|ll|m|me|my|of|on|or|our|please|re|s|she|should|so|t|that|the|their|them|there|these|they|this|to|ve|was"
    "|we|were|what|when|where|which|who|why|with|would|you|your"
)


def of(text: str) -> list[str]:
    """Distinct, in order, with no case or accents, and with English words cut to their stems."""
    return list(dict.fromkeys(Stemmer("english", 0).stemWords(list(_words(text)))))


def _words(text: str) -> Iterator[str]:
    plain = "".join(one for one in unicodedata.normalize("NFKD", text) if unicodedata.category(one)[0] != "M")
    for unspaced, word in _RUNS.findall(unicodedata.normalize("NFC", plain.casefold())):
        if unspaced:
            yield from (unspaced[at : at + 2] for at in range(max(1, len(unspaced) - 1)))
        elif not _FILLERS.fullmatch(word):
            yield word[:_WORD_CHARACTERS]
