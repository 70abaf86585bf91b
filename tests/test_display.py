import io
import re
from dataclasses import dataclass
from fractions import Fraction
from html.parser import HTMLParser

import numpy as np
import pytest
from rich.console import Console

from svmopt.display import Displayed, LazyRows, Table


@dataclass
class Page(Displayed):
    table: Table

    def _tables(self):
        return [self.table]


def in_terminal(thing, width=80):
    console = Console(file=io.StringIO(), width=width)
    console.print(thing)
    return console.file.getvalue()


def test_cells_are_spelled_and_numbers_align_right():
    rows = [("a", np.float64(-0.0), True), ("bb", Fraction(1, 3), np.False_), ("c", 1234.56789, None)]
    assert str(Page(Table("Title", ("name", "value", "ok"), rows, note="A note."))).splitlines() == [
        "Title",
        "  name     value  ok",
        "  a            0  yes",
        "  bb         1/3  no",
        "  c     1234.568",
        "  A note.",
    ]


def test_a_long_table_makes_only_the_rows_it_shows_and_counts_the_rest():
    made = []
    page = Page(Table("T", ("n",), LazyRows(10**6, lambda index: (made.append(index) or index,)), limit=3))
    assert "999,997 more rows" in str(page)
    assert made == [0, 1, 2]
    assert "999,997 more rows" in page._repr_html_()


def test_an_empty_table_says_so():
    assert str(Page(Table("T", ("n",), []))) == "T\n  (none)"


@pytest.mark.parametrize("width", [16, 24, 40, 80])
def test_a_narrow_terminal_breaks_no_number(width):
    numbers = [-1.234567e-100 * (j + 1) for j in range(7)]
    table = Table("T", ("row", "remark", *"abcdefg"), [(7, "the gap is -1.5e-14 here", *numbers)])
    text = in_terminal(Page(table), width)
    assert max(map(len, text.splitlines())) <= width
    assert {"-1.5e-14", *(f"{number:.7g}" for number in numbers)} <= set(text.split())


def test_a_number_wider_than_the_terminal_keeps_every_digit():
    number = Fraction(3**200, 2**200)
    assert str(number) in "".join(in_terminal(Page(Table("T", ("x",), [(number,)])), 30).split())


@pytest.mark.parametrize("text", ["[bold]x[/bold]", "[/]", ":smile:", "<b>&amp;</b>", r"$x$ \(y\)"])
def test_text_stays_text(text):
    page = Page(Table(text, (text,), [(text,)], note=text))
    assert in_terminal(page).count(text) == str(page).count(text) == 4
    pieces, parser = [], HTMLParser()
    parser.handle_data = pieces.append
    parser.feed(page._repr_html_())
    assert "".join(pieces) == 4 * text
    assert not any(re.search(r"\$.|\\.", piece) for piece in pieces)


def test_control_characters_are_shown_and_not_obeyed():
    text = "\x1b[2J\r\n\x9b\u202e"
    page = Page(Table(text, (text,), [(text,)], note=text))
    for shown in (str(page), in_terminal(page), page._repr_html_().replace("<span>", "").replace("</span>", "")):
        assert shown.count(r"\x1b[2J\r\n\x9b\u202e") == 4
