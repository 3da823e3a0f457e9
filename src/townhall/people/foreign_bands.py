"""Reword an amount or a band from another language, such as `30 bis 39` or `20代`, in English."""

import re
import unicodedata

_NUMBER = r"(\d+(?:\.\d+)?)"
_EUROPEAN_UNITS = re.compile(r"(?<=\d),[-–]+| ?\b(?:jahren?|lata?|ans|años|anos|anni|jaar)\b| ?zł")
_CURRENCY = re.compile(r" ?(?:€|\beuros?\b|\beur\b|\bchf\b|\bpln\b)")
_EUROPEAN_FORMS = {
    rf"(?:von |od |de |da |van )?{_NUMBER} (?:bis|do|à|a|tot) {_NUMBER}": r"\1-\2",
    rf"{_NUMBER} bis unter {_NUMBER}": r"\1 to under \2",
    rf"(?:unter|weniger als|poniżej|mniej niż|moins de|menos de|meno di) {_NUMBER}": r"under \1",
    rf"(?:über|mehr als|powyżej|ponad|plus de|más de|mais de|più di|oltre) {_NUMBER}": r"over \1",
    rf"(?:bis|bis zu|do|jusqu'à|hasta|até|fino a) {_NUMBER}": r"up to \1",
    rf"(?:ab|od) {_NUMBER}": r"\1+",
    rf"{_NUMBER} (?:und|oder|i|lub|et|ou|o|y|e) (?:älter|mehr|więcej|plus|más|mais|più)": r"\1+",
}
_ASIAN_UNITS = re.compile("[歳才岁歲円元원]|세")
_MULTIPLES = {"千": 1_000, "万": 10_000, "萬": 10_000, "億": 100_000_000}
_ASIAN_FORMS = {
    r"(\d)0[代대]": r"\g<1>0-\g<1>9",
    r"(\d0)[代대](?:以上|이상)": r"\1+",
    r"(\d)0[代대](?:以下|이하)": r"up to \g<1>9",
    rf"{_NUMBER}(?:以上~?|~){_NUMBER}(?:未満|미만)": r"\1 to under \2",
    rf"{_NUMBER}(?:以上|[~至]){_NUMBER}(?:以下)?": r"\1-\2",
    rf"{_NUMBER}(?:未満|미만)": r"under \1",
    rf"{_NUMBER}(?:以下|이하)": r"up to \1",
    rf"~{_NUMBER}": r"up to \1",
    rf"{_NUMBER}(?:以上|이상|~)": r"\1+",
}


def reword_band(text: str) -> str | None:
    """Return a value in the English that conditions use, or None if it is in no known form."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("〜", "~")
    if len(text) > 60 or not re.search(r"\d", text):
        return None
    if re.search("[\u3040-\u9fff\uac00-\ud7af]", text) or re.search(r"\d ?~", text):
        return _reword_asian(text)
    return _reword_european(text)


def _reword_european(text: str) -> str | None:
    """These languages write a decimal comma, and a point or a space between thousands."""
    if re.search(r",\d{3}", text):
        return None
    bare, units = _EUROPEAN_UNITS.subn("", _CURRENCY.sub("", text).strip())
    bare = re.sub(r"(?<=\d)[. ](?=\d{3}(?!\d))", "", bare).replace(",", ".")
    return _apply_forms(bare, _EUROPEAN_FORMS) or (bare if units else None)


def _reword_asian(text: str) -> str | None:
    if re.search(r"\d\.\d{3}|[千万萬億]\d", text):
        return None
    bare = _ASIAN_UNITS.sub("", re.sub(r",(?=\d{3})| ", "", text))
    # In 300~400万, both ends are in tens of thousands.
    bare = re.sub(rf"^{_NUMBER}([~-]){_NUMBER}([千万萬億])", _share_multiple, bare)
    bare = re.sub(
        rf"{_NUMBER}([千万萬億])",
        lambda match: f"{float(match[1]) * _MULTIPLES[match[2]]:.15g}",
        bare,
    )
    return _apply_forms(bare, _ASIAN_FORMS) or bare


def _share_multiple(match: re.Match[str]) -> str:
    low, dash, high, multiple = match.groups()
    return f"{low}{multiple}{dash}{high}{multiple}" if float(low) < float(high) else match[0]


def _apply_forms(text: str, forms: dict[str, str]) -> str | None:
    for pattern, english in forms.items():
        if match := re.fullmatch(pattern, text):
            return match.expand(english)
    return None
