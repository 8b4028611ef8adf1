"""The errors that a user can cure. The command prints their message without a traceback."""

import difflib
from collections.abc import Iterable, Sequence

_PROBLEMS_SHOWN = 20


class OdrError(Exception):
    """A failure whose message names the place, the cause and the cure."""


class InputError(OdrError, ValueError):
    """A config, a dataset, a run folder or an argument cannot be used as it is."""


class DivergedError(OdrError, ArithmeticError):
    """Training reached a loss or a weight that is not finite."""


def summarise(problems: Sequence[str]) -> str:
    """Several problems as one message, a line each."""
    if len(problems) == 1:
        return problems[0]
    lines = [f"{len(problems)} problems:", *problems[:_PROBLEMS_SHOWN]]
    if len(problems) > _PROBLEMS_SHOWN:
        lines.append(f"... and {len(problems) - _PROBLEMS_SHOWN} more.")
    return "\n  ".join(lines)


def raise_if_any(problems: Sequence[str]) -> None:
    """Reports every problem at once, so that one round of edits can cure them all."""
    if problems:
        raise InputError(summarise(problems))


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or else all of them."""
    choices = list(choices)
    if nearest := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {nearest[0]}?"
    return f"Choose from: {', '.join(choices)}."
