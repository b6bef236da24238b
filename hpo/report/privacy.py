"""Removes home folders and secrets from text that is about to be published."""

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from hpo.records.secrets import HIDDEN, hide, is_secret_name, secrets_in

_NAMED = re.compile(r"""(?<![\w-])([\w-]+)['"]? *[=:] *(?:(?i:basic|bearer) +)?(?=['"]?([^\s'"&,;)]+))""")
"""A name and its value, as code, a dict or a header writes them."""
_BEARER = re.compile(r"(?<=Bearer )[\w.~+/=-]{8,}")
_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
"""What UTF-8 or SVG cannot hold, such as the lone surrogates of a file name in another encoding."""
_QUOTED = re.compile(r"""('[^']*')|"[^"]*"|[^'"]+""")


@cache
def _homes() -> re.Pattern[str]:
    """This user's home folder, and anyone's in the usual places, since the study may have run elsewhere."""
    own = {str(home) for home in (Path.home(), Path.home().resolve()) if home.parent != home}
    usual = [r"/(?:home|Users)/[\w.@-]+", "/root", r"[A-Za-z]:[\\/]+Users[\\/]+[^\\/\n'\"]+"]
    homes = [*map(re.escape, sorted(own, key=len, reverse=True)), *usual]
    return re.compile(rf"(?<![\w.~-])(?:{'|'.join(homes)})(?![\w@-]|\.\w)")


@lru_cache(maxsize=4096)
def _redact_text(text: str) -> str:
    text = _UNWRITABLE.sub(lambda match: ascii(match[0])[1:-1], text)
    text = _BEARER.sub(HIDDEN, hide(text, secrets_in({"": text})))
    for match in reversed(list(_NAMED.finditer(text))):
        if is_secret_name(match[1]):
            text = text[: match.start(2)] + HIDDEN + text[match.end(2) :]
    return _homes().sub("~", text)


def redact(value: Any) -> Any:
    """Replace home folders by `~` and secrets by `<secret>`, in `value` and in any text in its lists and dicts."""
    if type(value) is str:
        return _redact_text(value)
    if isinstance(value, dict):
        return {redact(name): redact(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if type(item) is float else redact(item) for item in value]
    return value


def redact_command(command: str) -> str:
    """A shell command with `$HOME` for a home folder, so that it still runs."""
    homes = _homes()
    return _QUOTED.sub(lambda part: homes.sub("'\"$HOME\"'" if part[1] else '"$HOME"', part[0]), command)
