"""Column names, which match whatever their letter case, spaces and punctuation."""

import re
import unicodedata
from collections.abc import Iterable

from searchspaces.errors import unknown

USUAL_TARGETS = ("label", "class", "target", "labels")
_QUANTITY = re.compile(
    r"(price|cost|amount|salary|wage|income|revenue|sale|profit|balance|budget|fee|fare|rent|payment|loan|total|usd|eur"
    r"|age|size|length|len|width|height|weight|mass|area|volume|distance|mileage|depth|population|count|quantity"
    r"|byte|score|rate|speed|temperature|pressure|voltage|duration|latency|delay|interval|preis|prix|precio)s?"
)


def key(name: str) -> str:
    """What all spellings of `name` share: ' Flow Bytes/s' and 'flow_bytes_s' have one key."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def tokens(name: str) -> list[str]:
    """The words of `name` in lower case: 'lastSeen_ms2' has last, seen and ms."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def names_a_quantity(name: str) -> bool:
    """Whether `name` is that of something measured, such as a price, a size or a duration."""
    return any(map(_QUANTITY.fullmatch, tokens(name)))


class Names:
    """A table's column names, for looking up the names that users and declarations give."""

    def __init__(self, names: Iterable[str]):
        self._exact = dict.fromkeys(names)
        self._keyed = {key(name): name for name in reversed(self._exact)}

    def find(self, *names: str) -> str | None:
        """The table's spelling of the first of `names` that it has."""
        found = (name if name in self._exact else self._keyed.get(key(name)) for name in names)
        return next(filter(None, found), None)

    def require(self, name: str, role: str) -> str:
        if found := self.find(name):
            return found
        raise unknown(role, name, self._exact)


def distinct(header: Iterable[str]) -> list[str]:
    """`header` trimmed, with blank and repeated names spelled as pandas does: 'Unnamed: 0', 'bytes.1'."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        name = stem = " ".join(cell.split()) or f"Unnamed: {position}"
        copies = 0
        while name in names:
            copies += 1
            name = f"{stem}.{copies}"
        names[name] = None
    return list(names)


def some(names: Iterable[str], most: int = 8) -> str:
    """A list of names short enough for one line."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")
