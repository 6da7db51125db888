"""Name colours with the words that a question would use."""

import colorsys

from open_deep_research.documents.sheets.model import CellFormat

# Each name holds up to its angle on the colour wheel.
_HUES = ((14, "red"), (46, "orange"), (70, "yellow"), (165, "green"), (190, "cyan"), (255, "blue"), (295, "purple"))


def describe_format(fill: str, text_colour: str, struck: bool) -> CellFormat:
    """Describe colours given as six hex digits or "". A white fill and black, grey or white text are left out."""
    is_coloured = text_colour and not _name(text_colour).endswith(("black", "grey", "white"))
    return CellFormat(
        _described(fill) if fill.upper() not in ("", "FFFFFF") else "",
        _described(text_colour) if is_coloured else "",
        struck,
    )


def tinted(rgb: str, tint: float) -> str:
    """Apply a theme's tint: lighter above 0 and darker below."""
    if not rgb or not tint:
        return rgb
    hue, light, saturation = _hls(rgb)
    light = light * (1 + tint) if tint < 0 else light + (1 - light) * tint
    return bytes(round(255 * part) for part in colorsys.hls_to_rgb(hue, min(max(light, 0), 1), saturation)).hex()


def _described(rgb: str) -> str:
    return f"{_name(rgb)} #{rgb.upper()}"


def _hls(rgb: str) -> tuple[float, float, float]:
    red, green, blue = bytes.fromhex(rgb)
    return colorsys.rgb_to_hls(red / 255, green / 255, blue / 255)


def _name(rgb: str) -> str:
    hue, light, saturation = _hls(rgb)
    if light < 0.08 or light > 0.98:
        return "black" if light < 0.5 else "white"
    angle = hue * 360
    name = next((name for limit, name in _HUES if angle < limit), "pink" if angle < 345 else "red")
    if saturation < 0.12:
        name = "grey"
    elif name == "orange" and light < 0.36:
        return "brown"
    elif name == "pink" and light < 0.4:
        return "purple"
    elif name == "pink" and angle < 315 and light < 0.7:
        return "magenta"
    return f"light {name}" if light > 0.74 else f"dark {name}" if light < 0.24 else name
