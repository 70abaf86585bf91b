"""The command line. It translates files and options into problems, and answers into tables or JSON."""

from svmopt.cli.run import main

__all__ = ["main"]
