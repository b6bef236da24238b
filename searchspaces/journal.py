"""The steps that a loop has reported, kept in its folder so that it can go on from its own checkpoint."""

import json
from dataclasses import dataclass, field
from pathlib import Path

JOURNAL = "steps.jsonl"
LOG = "log.txt"


@dataclass(slots=True)
class Step:
    score: float
    metrics: dict[str, float] = field(default_factory=dict)
    observation: list[float] | None = None
    done: bool = False


def append_step(folder: Path, number: int, step: Step) -> None:
    with (folder / JOURNAL).open("a") as journal:
        journal.write("\n" + json.dumps([number, step.score, step.metrics]))


def read_steps(folder: Path) -> list[Step]:
    """Read what earlier attempts at this trial reported. A step replaces those with the same or a higher number."""
    path = folder / JOURNAL
    if not path.exists():
        return []
    steps: list[Step] = []
    for line in path.read_text().splitlines():
        if line.endswith("}]"):  # a kill may have cut a line short
            number, score, metrics = json.loads(line)
            del steps[number - 1 :]
            steps += [Step(score, metrics)] * (number - len(steps))
    return steps


def count_skipped_steps(earlier: list[Step], first_score: float, folder: Path) -> int:
    """Infer from its first score how many steps a restarted loop has skipped, if it does not number them.

    A repeated score shows which step was trained again. A new score follows the last earlier step, unless the
    loop has saved nothing or the score is nearer to that of the first step.
    """
    scores = [step.score for step in earlier]
    if not scores or first_score == scores[0] or {path.name for path in folder.iterdir()} <= {JOURNAL, LOG}:
        return 0
    if first_score in scores:
        return max(index for index, score in enumerate(scores) if score == first_score)
    return len(scores) if abs(first_score - scores[-1]) <= abs(first_score - scores[0]) else 0
