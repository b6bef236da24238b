"""Which class is the normal one, that is, not an attack."""

import re
from collections import Counter
from collections.abc import Sequence

from objectives.data.names import words_in_name

USUAL_SHARE = 0.8
"""Of two classes whose names do not tell, one with this share of the rows is the normal one."""

_HARMLESS = re.compile(r"normal\w*|benign\w*|legit|legitimate|ham|clean|genuine|harmless|goodware|ok")
_GOOD = re.compile(r"good|safe|okay|valid|healthy|authentic|authori[sz]ed|trusted|allowed|natural|human|none|inlier")
_HARMFUL = re.compile(
    r"attack\w*|fraud\w*|malicious|malware|malignant|anomal\w+|abnormal|intru\w+|spam|phish\w*|bot(net)?|d?dos|bad"
    r"|threat|suspicious|infected|compromised|outlier|fault\w*|fail\w*|defect\w*|sick|fake|unsafe|illegitimate|evil"
)
_NEGATIONS = {"no", "non", "not", "without"}
_ANSWERS = dict.fromkeys(("0", "false", "no", "n", "negative", "neg"), False)
_ANSWERS |= dict.fromkeys(("1", "true", "yes", "y", "positive", "pos"), True)


def is_normal(name: str) -> bool:
    return name.lower().removesuffix(".") in ("normal", "benign")


def normal_by_name(classes: Sequence[str], target: str, both: bool = False) -> str | None:
    """Return the normal class, if the names of the classes and of the `target` column show which it is.

    Of two classes, one clear name is enough, unless `both` is set.
    """
    harm_scores = [_harm_score(name) for name in classes]
    if both and min(harm_scores) * max(harm_scores) >= 0 and not _are_answers(classes):
        return None
    if plain := next(filter(is_normal, classes), None):
        return plain
    if len(classes) != 2:
        return classes[harm_scores.index(-2)] if harm_scores.count(-2) == 1 else None
    if _are_answers(classes):  # In a column such as is_legit, yes is the normal class.
        return next(name for name in classes if _ANSWERS[name.lower()] == (_harm_score(target) < 0))
    if harm_scores[0] * harm_scores[1] <= 0 and any(harm_scores):
        return classes[harm_scores.index(min(harm_scores))]
    negated = [name for name in classes if _NEGATIONS & set(words_in_name(name))]  # As in Tor and Non-Tor.
    return negated[0] if len(negated) == 1 and not any(harm_scores) else None


def normal_by_share(counts: Counter[str]) -> str | None:
    """The normal class, if there are two classes and one has most rows."""
    largest, count = counts.most_common(1)[0]
    return largest if len(counts) == 2 and count >= USUAL_SHARE * counts.total() and _harm_score(largest) <= 0 else None


def _are_answers(classes: Sequence[str]) -> bool:
    return {_ANSWERS.get(name.lower()) for name in classes} == {False, True}


def _harm_score(name: str) -> int:
    """Score a class's name: 2 for an attack, -2 for clearly normal rows, -1 for a milder word and 0 for neither."""
    words = words_in_name(
        re.sub(r"(?i)^(non|not|no|is)(?=attack|fraud|spam|mal[iw]|anom|legit|normal|benign)", r"\1 ", name)
    )
    sign = -1 if _NEGATIONS & set(words) else 1
    for pattern, harm in ((_HARMFUL, 2), (_HARMLESS, -2), (_GOOD, -1)):
        if any(map(pattern.fullmatch, words)):
            return sign * harm
    return 0
