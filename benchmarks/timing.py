"""Timing and tables, shared by the benchmarks."""

import argparse
import time
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
SECONDS_TO_REPEAT = 2.0
MAX_REPEATS = 15


def data_folder(description: str | None) -> Path:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder of data sets")
    return Path(parser.parse_args().data)


def timed(run: Callable[[], T]) -> tuple[float, T]:
    """The least time over as many repeats as fit in two seconds, and the result. Peers' warnings are muted."""
    times: list[float] = []
    while sum(times) < SECONDS_TO_REPEAT and len(times) < MAX_REPEATS:
        with warnings.catch_warnings(action="ignore"):
            start = time.perf_counter()
            result = run()
            times.append(time.perf_counter() - start)
    return min(times), result


def print_header(*titles: str) -> None:
    print()
    print_row(titles)
    print_row("---" for _ in titles)


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def seconds(value: float) -> str:
    return f"{value * 1e3:.3g} ms" if value < 0.9995 else f"{value:.3g} s"
