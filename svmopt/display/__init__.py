"""Tables for terminals and notebooks. Nothing here knows what the tables are about."""

from svmopt.display.displayed import Displayed
from svmopt.display.table import LazyRows, Table, printable

__all__ = ["Displayed", "LazyRows", "Table", "printable"]
