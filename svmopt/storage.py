"""Write files so that a reader finds the old contents or the new, and never a part."""

import os
import secrets
import shutil
from pathlib import Path
from typing import TypeAlias

from svmopt.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    write_bytes(path, text.encode("utf-8"))


def write_bytes(path: PathLike, contents: bytes) -> None:
    """Write atomically. A new file gets the usual permissions, an old one keeps its own, and a link is followed."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(contents)  # a pipe or a device must be written to, not replaced
        else:
            _replace(Path(os.path.realpath(path)), contents)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)!r}: {error.strerror}. Choose another path.") from error


def _replace(target: Path, contents: bytes) -> None:
    draft = target.with_name(f".svmopt-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                target.open("ab").close()  # renaming would get past a read-only file's protection
                shutil.copymode(target, draft)
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
