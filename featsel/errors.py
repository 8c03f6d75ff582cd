"""The one error type for bad usage and bad input."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_IN_TRACEBACK = re.compile(r"^\s*featsel\.errors\.FeatselError: (.*)$", re.MULTILINE)


class FeatselError(ValueError):
    """Something the user can put right. The message is one line, with the cause and the remedy."""

    _flag: str | None = None  # the flag that names a column which was not found


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """A sentence naming the nearest right spelling, or all of them when none is near."""
    choices = list(choices)
    nearest = difflib.get_close_matches(wrong, choices, n=1)
    return f"Did you mean {nearest[0]}?" if nearest else f"Choose from {', '.join(choices)}."


@contextmanager
def executor_errors() -> Iterator[None]:
    """Raise a FeatselError from an executor as itself, not inside Spark's stack trace."""
    try:
        yield
    except FeatselError:
        raise
    except Exception as error:
        if found := _IN_TRACEBACK.search(str(error)):
            raise FeatselError(found[1]) from None
        raise
