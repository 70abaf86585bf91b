"""Run the command line inside the test's process."""

import contextlib
import io
import json
from typing import NamedTuple

import pandas as pd

from svmopt.cli import main
from tests.cases import EXAMPLE_DATA

IRIS = EXAMPLE_DATA / "iris.csv"
FRAME = pd.read_csv(IRIS)
OVERLAPPING = (IRIS, "--classes", "versicolor,virginica")
SEPARABLE = (IRIS, "--classes", "setosa,versicolor")


class Run(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as err:
        return Run(main([str(each) for each in arguments]), out.getvalue(), err.getvalue())


def answer(*arguments, status=0):
    """The command's JSON, which must be strict."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    result = run(*arguments, "--json")
    assert result.status == status, result.err
    return json.loads(result.out, parse_constant=refuse)


def written(path, text):
    path.write_text(text, "utf-8")
    return path
