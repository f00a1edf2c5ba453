"""A report as one HTML file, with the dashboard's own scripts and styles inside it."""

import base64
import hashlib
import html
import re
from pathlib import Path

from streamhmm.formats.records import Record, encode

STATIC = Path(__file__).parent / "static"
STYLES = ("uplot/uPlot.min.css", "style.css", "stream.css")
_IMPORT = re.compile(r'^import \{([^}]*)\} from "\./([\w-]+\.js)";\n', re.M)
_EXPORT = re.compile(r"^export ((?:async )?(?:function\*?|class|const) ([\w$]+))", re.M)


def report_document(title: str, timezone: str, streams: list[Record]) -> str:
    licence = f"/* uPlot: {_read('uplot/LICENSE')} */"
    modules = "const modules = {};\n" + _joined("report.js", set())
    script = "\n".join([licence, _read("uplot/uPlot.iife.min.js"), modules])
    style = "".join(map(_read, STYLES))
    report = {"title": title, "timezone": timezone, "streams": streams}
    data = encode(report).decode().replace("<", "\\u003c")
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(title)} · streamhmm</title>
<link rel="icon" href="data:,">
<style>{style}</style>
<script type="application/json" id="report">{data}</script>
<script type="module">{script}</script>
<body><noscript>This report needs JavaScript.</noscript></body>
</html>
"""


def _joined(module: str, seen: set[str]) -> str:
    """A module after all that it imports, each in a scope of its own."""
    if module in seen:
        return ""
    seen.add(module)
    source = _read(module)
    imported = "".join(_joined(name, seen) for _, name in _IMPORT.findall(source))
    exports = ", ".join(name for _, name in _EXPORT.findall(source))
    body = _EXPORT.sub(r"\1", _IMPORT.sub(_as_lookup, source))
    return f'{imported}modules["{module}"] = (() => {{\n{body}return {{ {exports} }};\n}})();\n'


def _as_lookup(found: re.Match[str]) -> str:
    return f'const {{{found[1].replace(" as ", ": ")}}} = modules["{found[2]}"];\n'


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
