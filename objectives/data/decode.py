"""A text file in any encoding, as blocks of whole lines in UTF-8."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from objectives.data import limits
from searchspaces.errors import UsageError

LOSSY = "utf8-lossy"
"""As in Polars: UTF-8, with U+FFFD in place of other bytes."""
CODE_PAGES = ["cp1252", "cp1251"]
"""What a file that is not Unicode may be in. With more choices, a table's few words mislead the guess."""
_SAMPLE_BYTES = 2**14


@dataclass
class Decoder:
    """Reads the files of one table."""

    encoding: str | None = None
    """That of every file, if the user has named it."""
    code_page: str | None = None
    """That of the files that are not Unicode. It is guessed once, from the first such file."""

    def blocks(self, name: str, stream: IO[bytes], size: int) -> Iterator[bytes]:
        """The stream's text, about `size` bytes at a time."""
        is_utf16 = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        encoding = self.encoding or ("utf-16" if is_utf16 else None)
        stream.seek(0)
        try:
            if encoding is None:
                yield from self._recoded(_lines(name, stream, size))
            elif encoding == LOSSY:
                yield from _lines(name, stream, size)
            else:
                yield from _lines(name, io.TextIOWrapper(stream, encoding), size)
        except LookupError as error:
            raise UsageError(f"There is no text encoding {encoding!r}. Try utf-8, cp1252 or utf-16.") from error
        except UnicodeError as error:
            raise UsageError(
                f"{name} is not text in {encoding or 'one usual encoding'} throughout. Save it as CSV in UTF-8, "
                f"or name its encoding with the option encoding. With {LOSSY}, stray bytes are replaced."
            ) from error

    def for_new_rows(self) -> str | None:
        """The code page that later files of this table most likely have."""
        is_unicode = (self.encoding or "utf").lower().startswith("utf")
        return self.code_page if is_unicode else self.encoding

    def _recoded(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        encoding = None
        was_ascii = True
        for block in blocks:
            if block.isascii():
                yield block
                continue
            if encoding is None and (bad := _first_not_utf8(block)) is not None:
                line = block.rfind(b"\n", 0, bad) + 1
                if not was_ascii or not block[:line].isascii():  # Reading on would give one word two spellings.
                    raise UnicodeError
                encoding = self.code_page = self.code_page or _guess(block[line : line + _SAMPLE_BYTES])
            was_ascii = False
            yield block.decode(encoding).encode() if encoding else block


def _first_not_utf8(block: bytes) -> int | None:
    """Where `block` stops being UTF-8. It is checked a few lines at a time, since ASCII ones take next to no time."""
    start = 0
    while start < len(block):
        end = block.find(b"\n", start + _SAMPLE_BYTES) + 1 or len(block)
        try:
            if not (lines := block[start:end]).isascii():
                lines.decode()
        except UnicodeDecodeError as error:
            return start + error.start
        start = end
    return None


def _guess(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(sample, steps=1, chunk_size=len(sample), threshold=10, cp_isolation=CODE_PAGES).best()
    if match is None:
        raise UnicodeError
    return match.encoding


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
