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


def name_key(name: str) -> str:
    """Return what all spellings of `name` have in common. ' Flow Bytes/s' and 'flow_bytes_s' have the same key."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold()) or name


def words_in_name(name: str) -> list[str]:
    """Split `name` into words in lower case: 'lastSeen_ms2' has last, seen and ms."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_quantity_name(name: str) -> bool:
    """Whether `name` is that of something measured, such as a price, a size or a duration."""
    return any(map(_QUANTITY.fullmatch, words_in_name(name)))


class Names:
    """A table's column names, for looking up the names that users and declarations give."""

    def __init__(self, names: Iterable[str]):
        self._exact = dict.fromkeys(names)
        self._keyed = {name_key(name): name for name in reversed(self._exact)}

    def find(self, *names: str) -> str | None:
        """The table's spelling of the first of `names` that it has."""
        found = (name if name in self._exact else self._keyed.get(name_key(name)) for name in names)
        return next(filter(None, found), None)

    def require(self, name: str, role: str) -> str:
        if found := self.find(name):
            return found
        raise unknown(role, name, self._exact)


def unique_names(header: Iterable[str]) -> list[str]:
    """Trim the names, and spell blank and repeated ones as pandas does: 'Unnamed: 0', 'bytes.1'."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        name = stem = " ".join(cell.split()) or f"Unnamed: {position}"
        copies = 0
        while name in names:
            copies += 1
            name = f"{stem}.{copies}"
        names[name] = None
    return list(names)


def short_list(names: Iterable[str], most: int = 8) -> str:
    """Join at most `most` names with commas, and say how many more there are."""
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")
