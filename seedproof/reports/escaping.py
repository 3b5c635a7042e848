"""Escaping of arbitrary text for LaTeX, HTML and Markdown."""

import re
import unicodedata

from markupsafe import Markup

from seedproof.reports.formatting import MINUS_SIGN, replace_control_characters

LATEX_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    # In braces, these cannot be read as an option of the command before them.
    **{character: "{" + character + "}" for character in "[]*"},
    "-": r"\mbox{-}",  # two in a row must not join into a dash
    MINUS_SIGN: "$-$",
    "\N{PLUS-MINUS SIGN}": r"$\pm$",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{LEFT DOUBLE QUOTATION MARK}": "``",
    "\N{RIGHT DOUBLE QUOTATION MARK}": "''",
    "\N{LEFT SINGLE QUOTATION MARK}": "`",
    "\N{HORIZONTAL ELLIPSIS}": r"\dots{}",
    "\N{LESS-THAN OR EQUAL TO}": r"$\le$",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\ge$",
    "\N{EN DASH}": "--",
    "\N{EM DASH}": "---",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{LATIN SMALL LETTER SHARP S}": r"\ss{}",
    "\N{LATIN SMALL LETTER O WITH STROKE}": r"\o{}",
}
LATEX_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True)
)
MAX_UNBROKEN_LENGTH = 24

# An underscore between letters or digits is never emphasis.
_MARKDOWN_SPECIAL_PATTERN = re.compile(
    r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=](?!\d)"
)
_LIST_NUMBER_PATTERN = re.compile(r"^(\d+)([.)])(?= |$)")


def escape_latex(value: object) -> str:
    """Return ASCII LaTeX that prints `value`, with U+XXXX for characters that pdflatex lacks."""
    if isinstance(value, Markup):
        return value
    words = unicodedata.normalize("NFC", replace_control_characters(str(value))).split(" ")
    return " ".join(
        (r"\allowbreak{}" if len(word) > MAX_UNBROKEN_LENGTH else "").join(
            map(_escape_latex_character, word)
        )
        for word in words
    )


def _escape_latex_character(character: str) -> str:
    if character in LATEX_ESCAPES or character.isascii():
        return LATEX_ESCAPES.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in LATEX_ACCENTS:
        return f"\\{LATEX_ACCENTS[accents[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"


def sanitize_html_value(value: object) -> object:
    """Replace control characters. Jinja's autoescaping handles the markup."""
    return value if isinstance(value, Markup) else replace_control_characters(str(value))


def escape_markdown(value: object) -> str:
    """Return Markdown that prints `value` literally, with no markup, HTML or links."""
    if isinstance(value, Markup):
        return value
    text = _MARKDOWN_SPECIAL_PATTERN.sub(r"\\\g<0>", replace_control_characters(str(value)).strip())
    # GitHub detects mentions after unescaping, so an invisible word joiner must break them.
    return _LIST_NUMBER_PATTERN.sub(r"\1\\\2", text).replace("@", "@\N{WORD JOINER}")


def format_markdown_code(text: str) -> Markup:
    """Return a code span whose fence has more backticks than `text` contains."""
    fence = "`" * (1 + text.count("`"))
    return Markup(f"{fence} {replace_control_characters(text)} {fence}")
