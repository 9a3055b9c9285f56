"""Sizes as Spark writes them: `4g` is 4096 MiB, and there are no fractions."""

import re

from kubectl_explain_sched.model.quantity import GI, MI

_SIZE = re.compile(r"([0-9]{1,18})(?:(b)|([kmgtp])(b|ib?)?)?")


def parse_size(text: str, unit: int = MI, *, binary_suffixes: bool = True) -> int:
    """Bytes, cut to whole MiB. A bare number counts `unit`s. Raises ValueError for what Spark refuses.

    Spark 3 does not know the suffixes `Gi` and `GiB`.
    """
    size = _SIZE.fullmatch(text.strip().lower())
    if not size or (not binary_suffixes and (size[4] or "").startswith("i")):
        raise ValueError("a size such as 4g or 1536m")
    scale = 1 if size[2] else 1024 ** ("kmgtp".index(size[3]) + 1) if size[3] else unit
    return int(int(size[1]) * scale // MI * MI)


def as_size(size: int) -> str:
    """The setting for a number of bytes, rounded up to a whole MiB."""
    return f"{size // GI}g" if size and size % GI == 0 else f"{-(-size // MI)}m"
