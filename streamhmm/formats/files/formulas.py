"""Keep text in a CSV file from running as a spreadsheet formula, reversibly."""

import polars as pl

# Leading apostrophes count too, or "'=1" and an escaped "=1" would read back alike.
_FORMULA = r"'*(?:\s*[-=+@]|[\t\r])"
_NEGATIVE_NUMBER = r"^-\d+(?:\.\d+)?(?:[eE][-+]?\d+)?$"


def escape(text: pl.Expr) -> pl.Expr:
    risky = text.str.contains(f"^{_FORMULA}") & ~text.str.contains(_NEGATIVE_NUMBER)
    return pl.when(~risky).then(text).otherwise("'" + text)


def unescape(text: pl.Series) -> pl.Series:
    if not text.str.starts_with("'").any():
        return text
    return text.str.replace(f"^'({_FORMULA})", "$1")
