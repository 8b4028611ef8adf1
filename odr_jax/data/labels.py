"""Ages, genders and splits as people type them."""

import re
from collections.abc import Mapping

from odr_jax.constants import FEMALE, MALE, OLDEST_AGE, TEST, TRAIN, VALIDATION
from odr_jax.errors import InputError

_AGE_CURE = "Correct it, or leave the cell empty to skip the row."
_MISSING = {"", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GENDERS = {
    **dict.fromkeys(["f", "female", "w", "woman", "girl"], FEMALE),
    **dict.fromkeys(["m", "male", "man", "boy"], MALE),
}
_SPLITS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["validation", "valid", "val", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing", "eval"], TEST),
}


def is_missing(text: str) -> bool:
    return text.lower() in _MISSING


def number(text: str) -> float:
    """Years, with a decimal point or comma."""
    if not _NUMBER.fullmatch(text):
        raise InputError(f'age "{text}" is not a number. {_AGE_CURE}')
    return float(text.replace(",", "."))


def age(text: str) -> float:
    years = number(text)
    if not 0 <= years <= OLDEST_AGE:
        raise InputError(f'age "{text}" is not between 0 and {OLDEST_AGE}. {_AGE_CURE}')
    return years


def age_bounds(text: str) -> tuple[float, float]:
    """The least and the most that the age may be."""
    years = age(text)
    return years, years


def gender(text: str, codes: Mapping[str, str] | None = None) -> str:
    if known := (codes or {}).get(code(text)) or _GENDERS.get(code(text)):
        return known
    if _NUMBER.fullmatch(text):
        raise InputError(
            f'gender "{text}" is ambiguous. Say which number is which, as in '
            "--config.data.gender_codes=0=male,1=female (evaluate: --gender-codes)."
        )
    raise InputError(
        f'gender "{text}" is neither female nor male. Correct it, or leave the cell empty.'
    )


def part(text: str) -> str:
    if text.lower() not in _SPLITS:
        raise InputError(f'split "{text}" is unknown. Write train, validation or test.')
    return _SPLITS[text.lower()]


def code(text: str) -> str:
    """A short label in one spelling. Whole numbers in a column with gaps are often saved as 1.0."""
    return re.sub(r"[.,]0+$", "", text.strip().lower())


def gender_codes(text: str | None) -> dict[str, str]:
    """Other spellings of the genders, from text such as "0=male,1=female"."""
    pairs = [pair.partition("=") for pair in text.split(",")] if text else []
    if any(code(gender) not in _GENDERS for _, _, gender in pairs):
        raise InputError(f'Gender codes "{text}" should have the form 0=male,1=female.')
    return {code(label): _GENDERS[code(gender)] for label, _, gender in pairs}
