"""A text file in any encoding, as blocks of whole lines in UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import IO

from objectives.data import limits
from searchspaces.errors import UsageError

LOSSY = "utf8-lossy"
"""As in Polars: UTF-8, with U+FFFD in place of other bytes."""
CODE_PAGES = ["cp1252", "cp1251"]
"""What a file that is not Unicode may be in. With more to choose from, a table's few words mislead the guess."""
_SAMPLE_BYTES = 2**14


def blocks(name: str, stream: IO[bytes], size: int, encoding: str | None, notes: list[str]) -> Iterator[bytes]:
    """The stream's text, about `size` bytes at a time. If `encoding` is None it is worked out, and a guess is added to `notes`."""
    if encoding is None and stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        encoding = "utf-16"
    stream.seek(0)
    try:
        if encoding in (None, LOSSY):
            found = _lines(name, stream, size)
            yield from found if encoding else _guessed(found, notes)
        else:
            yield from _lines(name, io.TextIOWrapper(stream, encoding), size)
    except LookupError as error:
        raise UsageError(f"There is no text encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise UsageError(
            f"{name} is not text in {encoding or 'a usual encoding'}. "
            "Give its encoding with the option encoding, or save it as CSV in UTF-8."
        ) from error


def _lines(name: str, stream: IO[bytes] | IO[str], size: int) -> Iterator[bytes]:
    def encoded(text: str | bytes) -> bytes:
        return text.encode() if isinstance(text, str) else text

    while block := encoded(stream.read(size)):
        rest = encoded(stream.readline(limits.LIMITS["bytes in one row"] + 1))
        limits.check(name, len(rest), "bytes in one row", "Save it with LF or CRLF line ends.")
        block += rest
        if re.search(rb"\r[^\n]", block[: 2**14]):  # Polars takes LF and CRLF, but not CR alone.
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield block if block.endswith(b"\n") else block + b"\n"


def _guessed(found: Iterator[bytes], notes: list[str]) -> Iterator[bytes]:
    encoding = "utf-8"
    for block in found:
        if block.isascii():
            yield block
            continue
        try:
            yield block.decode(encoding).encode()
        except UnicodeDecodeError as error:
            from charset_normalizer import from_bytes

            sample = block[max(0, error.start - 100) :][:_SAMPLE_BYTES]
            guess = from_bytes(sample, 1, _SAMPLE_BYTES, threshold=10, cp_isolation=CODE_PAGES).best()
            if guess is None or encoding != "utf-8":
                raise
            encoding = guess.encoding
            notes.append(f"A file is not in UTF-8, and was read as {encoding}. The option encoding names another.")
            yield block.decode(encoding).encode()
