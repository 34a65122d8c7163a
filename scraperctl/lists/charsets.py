"""Guesses the charset of lines that are not UTF-8.

A list may have only a word or two beyond ASCII, which is too little for statistics. So spelling rules out what it can,
and chardet chooses among the rest.
"""

import codecs
import re
import unicodedata

WESTERN = "windows-1252"
_CHARSETS = (
    WESTERN, "windows-1250", "windows-1251", "windows-1253", "windows-1254", "windows-1255", "windows-1256",
    "windows-1257", "cp874", "cp932", "gb18030", "big5", "cp949", "euc-jp", "iso-8859-2", "koi8-r", "cp866",
    "mac-roman", "cp850",
)  # fmt: skip
_WESTERN_ALPHABETS = (
    "äöüßé",
    "àâæçéèêëîïôœùûüÿ",
    "áéíóúüñ",
    "áàâãçéêíóôõú",
    "àèéìòùóíïç",
    "æøåäöé",
    "áðéíóúýþæö",
    "äöõüšž",
)
_WORDS = re.compile(rb"[A-Za-z\x80-\xff][@-~\x80-\xff]*")
_ENOUGH_WORDS = 20  # from this many on, statistics may overrule a spelling that looks Western
# In terms of _kind, text seldom has: a non-character; a symbol in a word, or two together; a capital inside a word; one
# word in two alphabets; a lone ideograph in a Latin word; or four accented letters in a row.
_ODDITY = re.compile(r"(?=\?|[aAlLxX]\$+[aAlLxX]|\$[lL$]|ALa|[al]L|xX|[aAlL][xX]|[xX][aAlL]|[aA]ca|[lL]{4})")


def guess_charset(lines: list[bytes]) -> str:
    words = list(dict.fromkeys(word[:200] for line in lines for word in _WORDS.findall(line) if not word.isascii()))
    sample = b" ".join(words[:500])
    oddities = {charset: _oddities(sample.decode(charset, "replace")) for charset in _CHARSETS}
    likely = [charset for charset in _CHARSETS if oddities[charset] <= min(oddities.values()) + len(words[:500]) // 20]
    western = WESTERN in likely and _spelt_as_western(sample.decode(WESTERN, "replace"))
    if len(likely) == 1 or (western and len(words) < _ENOUGH_WORDS):
        return likely[0]

    import chardet  # slow to load, and large

    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=likely, no_match_encoding=likely[0])
    scores = {codecs.lookup(guess["encoding"]).name: guess["confidence"] for guess in guesses if guess["encoding"]}

    def score(charset: str) -> float:
        return scores.get(codecs.lookup(charset).name, 0) * (2 if western and charset == WESTERN else 1)

    return max(likely, key=score)


def _oddities(text: str) -> int:
    return len(_ODDITY.findall(text.translate({ord(char): _kind(char) for char in set(text)})))


def _kind(char: str) -> str:
    """A letter is a (ASCII), l (other Latin), x (other alphabets) or c (East Asian); a capital is so in upper case."""
    if char.isascii():
        return " " if not char.isalpha() else "A" if char.isupper() else "a"
    category, name = unicodedata.category(char), unicodedata.name(char, "")
    if char in "\xa0\xad’‘´–—…·«»“”„®™°ºªµ×":
        return " "
    if char == "\ufffd" or category in ("Cc", "Co", "Cn") or name.startswith(("BOX", "HALFWIDTH")) or char in "ƒˆ˜¤":
        return "?"
    if unicodedata.east_asian_width(char) in "WF":
        return "c"
    if category[0] not in "LM":
        return "$"
    kind = "l" if name.startswith("LATIN") else "x"
    return kind.upper() if char.isupper() else kind


def _spelt_as_western(text: str) -> bool:
    """Whether nearly every word keeps to the letters of one Western language."""
    words = text.lower().split()
    letters = [{char for char in word if _kind(char) == "l"} for word in words]
    strange = sum(not any(used.issubset(alphabet) for alphabet in _WESTERN_ALPHABETS) for used in letters)
    return strange <= len(words) // 20
