"""Format the numbers of ordered lists."""

# HTML and OpenDocument name a style by its first counter.
STYLE_OF_FIRST = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}


def numeral(number: int, style: str) -> str:
    """Return a list's counter, in a style as Word, PowerPoint or CSS names it."""
    style, text = style.lower(), str(number)
    if "roman" in style and 0 < number < 4000:
        text = ""
        values = (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1)
        for value, letters in zip(values, "m cm d cd c xc l xl x ix v iv i".split(), strict=True):  # noqa: SIM905
            count, number = divmod(number, value)
            text += letters * count
    elif ("letter" in style or "alpha" in style or "latin" in style) and 0 < number < 800:
        text = chr(ord("a") + (number - 1) % 26) * ((number - 1) // 26 + 1)
    elif style == "decimalzero":
        text = text.zfill(2)
    return text.upper() if "upper" in style or "uc" in style else text
