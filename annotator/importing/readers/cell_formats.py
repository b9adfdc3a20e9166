"""Converts the number in a workbook's cell to what a spreadsheet displays."""

import math
import re
from functools import lru_cache

from annotator.importing.readers.number_formats import apply_number_format
from annotator.importing.readers.rows import NumberLiteral

GENERAL = "General"
_ISO_DATE = "yyyy-mm-dd"  # replaces the built-in date formats, whose display depends on the viewer's locale
# The formats that a workbook references by id without defining them: ECMA-376 part 1, section 18.8.30.
BUILT_IN_FORMATS = {
    1: "0",
    2: "0.00",
    **dict.fromkeys((3, 37, 38, 41), "#,##0"),
    **dict.fromkeys((4, 39, 40, 43), "#,##0.00"),
    **dict.fromkeys((5, 6, 42), '"$"#,##0'),
    **dict.fromkeys((7, 8, 44), '"$"#,##0.00'),
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    **dict.fromkeys((14, *range(27, 32), 36, *range(50, 55), 57, 58), _ISO_DATE),
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    **dict.fromkeys((20, 32, 34, 55), "h:mm"),
    **dict.fromkeys((21, 33, 35, 56), "h:mm:ss"),
    22: f"{_ISO_DATE} h:mm",
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    48: "##0.0E+0",
}
_JSON_DECIMAL = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")


@lru_cache(maxsize=4096)
def format_number(stored_text: str, number_format: str, uses_1904_dates: bool) -> int | str:
    """Return the number `stored_text` as `number_format` displays it: 0.25 with `0%` is "25%".

    The general format has 15 significant digits. It also replaces a format that hides the number or is unsupported.
    """
    number = float(stored_text)
    general_value: int | str
    if number.is_integer() and abs(number) < 1e16:
        general_value = int(number)
    elif stored_text.isdecimal() or not math.isfinite(number):  # a float would lose digits, or is not valid JSON
        general_value = stored_text
    else:
        general_value = NumberLiteral(f"{number:.15g}")
    if number_format in (GENERAL, "@") or not math.isfinite(number):
        return general_value
    try:
        text = apply_number_format(number, number_format, uses_1904_dates)
    except ArithmeticError, ValueError:
        return general_value
    if text == str(general_value) or not any(map(str.isdecimal, text)):
        return general_value
    return NumberLiteral(text) if _JSON_DECIMAL.fullmatch(text) else text
