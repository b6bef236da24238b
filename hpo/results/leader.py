"""Who leads a ranking, and whether that is proven, in sentences."""

from collections.abc import Sequence
from dataclasses import dataclass

from hpo.results.tables import Row

MAX_NAMES = 4


@dataclass(frozen=True)
class Leader:
    name: str
    proven: bool
    """Whether the tests find it better than every other entrant."""
    sentence: str


def leader(rows: Sequence[Row], column: str, where: str) -> Leader | None:
    """The first of these ranked rows, whose names are in `column`. None if it has no rival or no result."""
    if len(rows) < 2 or rows[0].get("best_mean", 0) is None:
        return None
    first, *rivals = rows
    by_verdict: dict[str, list[str]] = {}
    for row in rivals:
        by_verdict.setdefault(row["vs_leader"], []).append(row[column])
    proven = by_verdict.keys() == {"worse"}
    place = "rank" if "rank" in first else "mean_rank"
    level = [row[column] for row in rows if row[place] == first[place]]
    lead = f"{_listed(level)} share the lead {where}" if len(level) > 1 else f"{first[column]} leads {where}"
    if proven and len(level) == 1:
        parts = [f"{lead}, and the tests find it better than every other {column}."]
    else:
        parts = [f"{lead}." if len(level) > 1 else f"{lead}, but the lead is not proven."]
        parts += [_finding(first[column], verdict, names) for verdict, names in by_verdict.items()]
    if crashed := [row[column] for row in rows if row["crashed_runs"]]:
        parts.append(f"Some runs of {_listed(crashed)} crashed.")
    if first["centre_runs"]:
        parts.append(f"{first[column]} won with the centre of the space in {first['centre_runs']} of its runs.")
    return Leader(first[column], proven, " ".join(filter(None, parts)))


def _finding(name: str, verdict: str, rivals: Sequence[str]) -> str:
    if verdict == "worse":
        return f"The tests find {name} better than {_listed(rivals)}."
    if verdict == "better":
        return f"The tests favour {_listed(rivals)} over {name}."
    if verdict == "tie":
        return f"The tests do not tell {name} from {_listed(rivals, 'or')}."
    if verdict.startswith("too few"):
        return f"There are {verdict} to test {name} against {_listed(rivals, 'or')}."
    return ""


def _listed(names: Sequence[str], word: str = "and") -> str:
    if len(names) > MAX_NAMES:
        names = [*names[: MAX_NAMES - 1], f"{len(names) - MAX_NAMES + 1} others"]
    return f"{', '.join(names[:-1])} {word} {names[-1]}" if len(names) > 1 else names[0]
