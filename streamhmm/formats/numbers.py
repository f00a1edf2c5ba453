"""Numbers as people and devices write them, in payloads and in files alike."""

import re

# Wide on purpose: "<5" and "21.5 degs" are numbers gone wrong, not symbols.
MEANT_AS_NUMBER = r"^\W{0,2}(\d|inf$|infinity$)"
LONGEST = 64  # of a number with its unit, which bounds the patterns' work

_GROUPING = {".": r"[,'’\s]", ",": r"[.'’\s]"}
_GRAMMAR = {
    mark: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}(?P<grouped>{grouping}\d{{3}})+)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?"
    )
    for mark, grouping in _GROUPING.items()
}
_PARTS = re.compile(
    r"([-+]?)\s?([$€£¥]?)\s?([-+]?[.,]?\d(?:[\d.,'’]|\s(?=\d))*(?:[eE][-+]?\d+)?)\s*(.*)"
)
# Only known units, or "404 error", "4G" and "1.2k" would pass for 404, 4 and 1.2.
_UNIT = re.compile(
    r"""(?: [%‰°º℃℉$€£¥]\s?[a-z]{0,3} | (?-i:[ACFJKLNVWBdghlmst]) | [ckmnuµμ][aglmsvwjnΩω]
      | [hkmgdcuµμ]?(?:wh|va|varh?|vah|ah|pa|hz|bar|ohms?|Ω|lx|lux|sv|mol|cal|bps|bits?|[kmgt]i?b)
      | gw|gj|hl|dl|db[amc]?|pp[mbt]|[rbc]pm|psi|atm|mmhg|inhg|rh|ph|ntu|aqi|lqi|lm|deg\s?[cf]?
      | mph|kmh|kph|kts?|in|ft|mi|lbs?|oz|gal|[gl]pm|cfm|btu|sec|min|hr|pcs|eur|usd|gbp|chf
      | (?:degree|volt|amp|watt|byte|second|minute|hour|day|lit(?:re|er)|met(?:re|er))s?
      | celsius|fahrenheit|percent
    ) [23²³]? (?:\s?[/·]\s?[^\W\d]{1,5}[23]?)*""",
    re.IGNORECASE | re.VERBOSE,
)
_ADDRESS = re.compile(r"\d{3}(\.\d{3}){3}")


def unpadded(text: str) -> str:
    """C programs send the NUL that ends a string, or a whole buffer of them."""
    text = text.strip()
    return text.rstrip("\0 \t\r\n") if "\0" in text else text


def split_unit(text: str) -> tuple[str, str]:
    """The figures and their unit; or else all the text, and no unit."""
    text = unpadded(text).replace("−", "-")
    if text[-1:].isdecimal() and text[0].isdecimal() and text[-2:-1] in "0123456789.,":
        return text, ""
    parts = len(text) <= LONGEST and _PARTS.fullmatch(text)
    if not parts or (parts[4] and not _UNIT.fullmatch(parts[4])):
        return text, ""
    return parts[1] + parts[3], parts[2] + parts[4].replace(" ", "")


def read_with(figures: str, mark: str) -> float | None:
    """What they come to with that decimal mark, if they can be read with it."""
    if not (found := _GRAMMAR[mark].fullmatch(figures)):
        return None
    if found["grouped"]:
        if _ADDRESS.fullmatch(figures):
            return None
        figures = re.sub(_GROUPING[mark], "", figures)
    return float(figures.replace(mark, "."))


def read_alone(text: str) -> tuple[float, str] | None:
    """A number and its unit, where no other value shows which mark is the decimal one."""
    figures, unit = split_unit(text)
    point, comma = read_with(figures, "."), read_with(figures, ",")
    if point is None:
        return None if comma is None else (comma, unit)
    if comma is not None and "," in figures:
        raise ValueError(f"{text!r:.60} is ambiguous: send {point:g} or {comma:g}")
    return point, unit
