"""Bringing a referee to where a stored run had come: by replay, or else by adoption."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from hpo.records.ledger import Segment
from hpo.records.settings import Adoption, Summary
from hpo.runner.referee import Referee
from searchspaces.space import Key

DIVERGED = "the stored one no longer made the same proposals, as on another processor or in another release"


def with_adoption(
    summary: Summary, record: Sequence[Segment], why: str, budget: int, retries: Sequence[tuple[int, Key, int]] = ()
) -> Summary:
    """`summary`, for a run that a fresh strategy takes over with this `record` and with the budget at this place."""
    trials = {segment.trial for segment in record if segment.end}
    earlier = summary.adoptions[-1].retries if summary.adoptions else []
    steps = {segment.trial: segment.last for segment in sorted(record, key=lambda segment: segment.number)}
    adoption = Adoption(
        why=why,
        trials=len(trials),
        segments=max((segment.number + 1 for segment in record), default=0),
        unfinished=[segment.number for segment in record if not segment.end],
        budget=budget,
        retries=list({retry[0]: retry for retry in (*earlier, *retries) if steps.get(retry[0], 0) < retry[2]}.values()),
    )
    return replace(summary, reason="", adoptions=[*summary.adoptions, adoption])


def replay(
    build: Callable[[Adoption | None], Referee], summary: Summary, record: Sequence[Segment]
) -> tuple[Referee, list[Segment]] | None:
    """The referee after all of `record`, and the segments that it has granted that have yet to end.

    None if the strategy does not propose what is stored.
    """
    adoption = summary.adoptions[-1] if summary.adoptions else None
    referee = build(adoption)
    granted = {segment.number: segment for segment in referee.advance()}
    for stored in sorted(record, key=lambda segment: (segment.end is None, segment.order)):
        if adoption and stored.number < adoption.segments and stored.number not in adoption.unfinished:
            continue
        if (segment := granted.get(stored.number)) is None or not referee.queue.matches(segment, stored):
            referee.proposer.close()
            return None
        if stored.end:
            del granted[stored.number]
            referee.receive(stored)
            granted |= {segment.number: segment for segment in referee.advance()}
        else:
            granted[stored.number] = referee.queue.running[stored.trial] = stored
    return referee, list(granted.values())
