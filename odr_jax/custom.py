"""A user's own module or objective is recorded by name, and never imported from a run."""

from typing import Any

from odr_jax.errors import InputError


def name_of(custom: Any) -> str | None:
    """The name of a class or function, or of an instance's class."""
    if custom is None or isinstance(custom, str):
        return custom
    return getattr(custom, "__name__", type(custom).__name__)


def require_recorded(kind: str, recorded: str | None, given: Any) -> None:
    """Raises an `InputError` unless `given` is the module or objective that a run names."""
    if name_of(given) == recorded and not isinstance(given, str):
        return
    if recorded is None:
        raise InputError(f"This run used a built-in {kind}, so {name_of(given)} does not fit it.")
    raise InputError(
        f"This run needs the {kind} {recorded}, which is not part of odr-jax. Pass it as "
        f"{kind}=... in Python, or give a command the --config file that defines it."
    )
