"""Tells Central European, Turkish and Baltic bytes from Western ones.

Each of these code pages reads as tidy Latin letters in every other, which leaves a statistical detector little to go
by. But only the right one spells the words within one language's alphabet.
"""

import re
from collections import Counter

_WESTERN_ALPHABETS = (
    "àâæçéèêëîïôœùûüÿ",  # French
    "äöüßéè",  # German
    "áéíñóúüï",  # Spanish, Galician, Irish
    "áàâãçéêíóôõúü",  # Portuguese
    "àçéèíìïóòúùü",  # Italian, Catalan, Gaelic
    "æøåäöéóòô",  # Danish, Norwegian, Swedish
    "áæðéíóöúýþ",  # Icelandic
    "áæðíóøúý",  # Faroese
    "äöõüšž",  # Estonian, Finnish
    "áäéèêëíïóöôúüû",  # Dutch, Afrikaans
)
_CENTRAL_ALPHABETS = (
    "áčďéěíňóřšťúůýž",  # Czech
    "áäčďéíĺľňóôŕšťúýž",  # Slovak
    "ąćęłńóśźż",  # Polish
    "áéíóöőúüű",  # Hungarian
    "ăâîşţ",  # Romanian
    "čćđšž",  # Croatian, Slovene
)
_ALPHABETS = {
    "cp1250": _CENTRAL_ALPHABETS,
    "iso8859_2": _CENTRAL_ALPHABETS,
    "cp1254": ("âçğıİîöşûü",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž", "äöõüšž"),  # Lithuanian, Latvian, Estonian
}
_PUNCTUATION = frozenset("\xa0\xad«»‹›„“”‚‘’–—…•·°§©®™€×")
# Letters and signs of Windows-1252, where the Western languages that have them do not put them.
_MISPLACED = re.compile(
    r"[èù][aeiouy]|ì[a-z]|ã[^oesiz]|iæ\b|\bð|þ\b|[aeiouý]þ[klmt]|[dnr]ý\b|\Aº[a-z]|\ufffd|œ[^iu]"
    r"|[a-zà-ÿ][ºª¹³¾¿£¥±¶¼][a-zà-ÿ]{2}|[a-z]{3}[¿¹³¾±][a-z]"
)
# Hungarian's long vowels look like Estonian and French letters, but neither of those languages has these acutes.
_ACUTE = re.compile("[áíóú]")
_LONG_VOWEL = re.compile("õ(?!e)|û")
# Turkish and Baltic letters look like Icelandic ones, in other company.
_THORN_OR_Y = re.compile("[þý]")
_ICELANDIC = re.compile("[éíóú]")
_NOT_ICELANDIC = re.compile("[àâçèëîûü]")
_WORD = re.compile(rb"[A-Za-z\x80-\xff]+")
_MOST_WORDS = 2000


def latin_code_pages(sample: bytes) -> list[str]:
    """The code pages that spell `sample` best, one for each reading. Empty if the spelling settles nothing."""
    words = list(dict.fromkeys(word for word in _WORD.findall(sample) if not word.isascii()))[:_MOST_WORDS]
    letters = b" ".join(words)
    high = sum(byte > 127 for byte in letters)
    # Other scripts have no plain letters among their own.
    if high > 0.7 * sum(map(len, words)):
        return []
    western = letters.decode("cp1252", "replace")
    western_strays, misspelt = _strays(western, _WESTERN_ALPHABETS), _count_misspelt(western.lower())
    if misspelt <= len(words) // 30:
        return [] if western_strays else ["cp1252"]
    strays = {codec: _strays(letters.decode(codec, "replace"), own) for codec, own in _ALPHABETS.items()}
    fewest = min(strays.values())
    wins_ties = misspelt > max(1, len(words) // 4)
    if fewest > high // 10 or fewest > western_strays or (fewest == western_strays and not wins_ties):
        return []
    readings: dict[str, str] = {}
    for codec in strays:
        if strays[codec] == fewest:
            readings.setdefault(letters.decode(codec, "replace"), codec)
    return list(readings.values())


def _count_misspelt(text: str) -> int:
    """Word by word, because a Western list of names mixes its languages."""
    words = text.split(" ")
    suspects = []
    if len(_ACUTE.findall(text)) > (len(words) - 1) // 5:
        suspects.append(_LONG_VOWEL)
    if len(_THORN_OR_Y.findall(text)) > 1 and len(_NOT_ICELANDIC.findall(text)) > 4 * len(_ICELANDIC.findall(text)):
        suspects.append(_THORN_OR_Y)
    return sum(_is_misspelt(word) or any(letters.search(word) for letters in suspects) for word in words)


def _is_misspelt(word: str) -> bool:
    accented = {letter for letter in word if letter.isalpha() and letter > "\x7f" and letter not in "ºªµ"}
    return _MISPLACED.search(word) is not None or not any(map(accented.issubset, _WESTERN_ALPHABETS))


def _strays(text: str, alphabets: tuple[str, ...]) -> int:
    """How many characters are left over by the alphabet that fits best."""
    counts = {sign: count for sign, count in Counter(text).items() if sign > "\x7f" and sign not in _PUNCTUATION}
    return min(
        sum(count for sign, count in counts.items() if sign not in alphabet and sign.lower() not in alphabet)
        for alphabet in alphabets
    )
