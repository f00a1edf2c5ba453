"""Running `streamhmm` commands in this process, which saves a second of imports each."""

import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

from streamhmm.cli.main import main


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]


def streamhmm(*arguments):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    with patch.object(sys, "argv", ["streamhmm", *map(str, arguments)]):
        try:
            with redirect_stdout(out), redirect_stderr(err):
                main()
        except SystemExit as ending:
            code = ending.code
    out.seek(0)
    if isinstance(code, str):
        return Outcome(1, out.read(), err.getvalue() + code)
    return Outcome(code or 0, out.read(), err.getvalue())
