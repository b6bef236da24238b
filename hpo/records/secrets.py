"""Keeping passwords and keys out of everything that a study stores."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

HIDDEN = "<secret>"

_NAME = re.compile(
    r"(?i)(?:(?<![a-z])(?:api|access|secret|private|auth|license|account|wandb|openai)[-_]?key"
    r"|(?<!pad_)(?<!eos_)(?<!bos_)(?<!unk_)(?<!sep_)(?<!cls_)(?<!mask_)(?<!max[-_])(?<!per[-_])token"
    r"|secret|password|passwd|passphrase|credentials?|(?<![a-z])(?:pass|auth|authorization))(?:[-_]?id)?$"
)
_VALUE = re.compile(
    r"://[^/\s:@]*:([^/\s@]+)@"  # the password in a URL
    r"|\b((?:sk-|hf_|ghp_|github_pat_|glpat-|xox[abp]-|AKIA)[\w-]{16,})"  # the keys of well-known services
)
_ASSIGNMENT = re.compile(r"([\w-]+)\s*=\s*([^\s,&]+)")


def is_secret_name(name: str) -> bool:
    return bool(_NAME.search(name))


def secrets_in(named: Mapping[str, Any]) -> set[str]:
    """The values with a secret's name, and the secrets inside the other text, such as `host?token=abc`."""
    found = set()
    for name, value in named.items():
        if isinstance(value, str) and value:
            if is_secret_name(name):
                found.add(value)
            found.update(match[1] or match[2] for match in _VALUE.finditer(value))
            found.update(text for key, text in _ASSIGNMENT.findall(value) if is_secret_name(key))
    return found - {HIDDEN}


def hide(value: Any, secrets: Iterable[str]) -> Any:
    """JSON values with each secret replaced. A short secret is replaced only where it stands as a whole value."""
    if isinstance(value, str):
        for secret in sorted(secrets, key=len, reverse=True):
            whole = rf"(?:^|(?<=[=:])){re.escape(secret)}(?=$|[,&@])"
            value = re.sub(whole if len(secret) < 6 else re.escape(secret), HIDDEN, value)
    elif isinstance(value, dict):
        return {name: hide(item, secrets) for name, item in value.items()}
    elif isinstance(value, list):
        return [hide(item, secrets) for item in value]
    return value
