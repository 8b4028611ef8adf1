"""The errors that a user can cure. The command prints their message without a traceback."""

import contextlib
import difflib
import os
from collections.abc import Collection, Iterable, Iterator, Sequence

_PROBLEMS_SHOWN = 20


class OdrError(Exception):
    """A failure whose message names the place, the cause and the cure."""


class InputError(OdrError, ValueError):
    """A config, a dataset, a run folder or an argument cannot be used as it is."""


class DivergedError(OdrError, ArithmeticError):
    """Training reached a loss or a weight that is not finite."""


def located(place: str, cause: object) -> str:
    """A message that starts with the place, once."""
    named = not place or str(cause).startswith((f"{place} ", f"{place}: ", f"{place}{os.sep}"))
    return str(cause) if named else f"{place}: {cause}"


@contextlib.contextmanager
def at(place: str, problems: list[str] | None = None) -> Iterator[None]:
    """Names the place in an `InputError`. With `problems`, it joins those and is not raised."""
    try:
        yield
    except InputError as error:
        if problems is None:
            raise InputError(located(place, error)) from error
        problems.append(located(place, error))


def raise_if_any(problems: Sequence[str]) -> None:
    """Reports every problem at once, so that one round of edits can cure them all."""
    if not problems:
        return
    lines = [f"{len(problems)} problems:"] * (len(problems) > 1) + [*problems[:_PROBLEMS_SHOWN]]
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"... and {len(problems) - _PROBLEMS_SHOWN} more.")
    raise InputError("\n  ".join(lines))


def require_one_of(what: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise InputError(f'There is no {what} "{name}". {suggest(str(name), choices)}')


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or else all of them."""
    choices = list(choices)
    if nearest := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {nearest[0]}?"
    return f"Choose from: {', '.join(choices)}."
