"""Refuse undeclared text that is not a category, and would silently ruin a tree."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

_DECLARE = "or declare it categorical (by its dtype or in categorical_features)"
_MANY_NAMES = 100
_MANY_NUMBERS = 20
_FEW_SPELLINGS = 1000  # larger columns hold near-duplicates by chance
_SAMPLE = 200

_NUMBER = r"[-+\u2212(]?[$€£¥]?\s?[-+]?(\d[\d,.'\s]*|[.,]\d+)(e[-+]?\d+)?\s?[%$€£¥)]?-?"
_NUMBER += r"( [a-zµ°][a-z/²³]{0,5})?"  # a unit
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th)?"
_DATES = (
    r"[12]\d{3}[-/.]\d\d?[-/.]\d\d?",
    r"[12]\d{3}[-/](0[1-9]|1[0-2])",
    r"[12]\d{3}年\d\d?月\d\d?日",
    r"[0-3]?\d[-/][0-3]?\d[-/]([12]\d)?\d\d",
    r"[0-3]?\d\. ?[01]?\d\. ?[12]\d{3}",
    r"[0-3]\d\.[01]\d\.\d\d",
    rf"{_DAY}\.?[-/ ]?{_MONTH}[-/, ]*\d{{2,4}}",
    rf"{_MONTH}[- ]({_DAY},? )?\d{{4}}",
)
_DATE = rf"([a-z]{{3,9}},? )?({'|'.join(_DATES)})([T ,]+\d\d?[:.]\d\d.*)?"


def check_text(title: str, levels: Sequence[Any], counts: Mapping[Any, int]) -> None:
    """Check a column, given its sorted distinct values and the number of rows that hold each."""
    sample = {level: counts[level] for level in levels[:: len(levels) // _SAMPLE + 1]}
    is_date, is_number = _matcher(_DATE), _matcher(_NUMBER)
    if _nine_in_ten(sample, is_date):
        raise ValueError(
            f"{title} holds dates kept as text, such as {next(filter(is_date, sample))!r}. "
            f"Parse it as dates, drop it, {_DECLARE}."
        )
    if len(levels) > _MANY_NUMBERS and _nine_in_ten(sample, is_number):
        stray = next((level for level in levels if not is_number(level)), None)
        example = f"such as {levels[0]!r}" if stray is None else f"with strays such as {stray!r}"
        raise ValueError(
            f"{title} holds numbers kept as text, {example}. "
            f"Parse it as numbers, drop it, {_DECLARE}."
        )
    n_filled = sum(counts.values())
    if len(levels) > _MANY_NAMES and 2 * len(levels) > n_filled:
        raise ValueError(
            f"{title} looks like names or IDs: it has {len(levels):,} distinct values in "
            f"{n_filled:,} filled rows, which a tree would only memorise. "
            f"Drop it, parse it into something coarser, {_DECLARE}."
        )
    if pair := _two_spellings(levels):
        raise ValueError(
            f"{title} holds both {pair[0]!r} and {pair[1]!r}, which look like two "
            f"spellings of one level. Spell them alike, {_DECLARE} if they differ."
        )


def check_unseen_text(title: str, levels: Sequence[Any], unseen: Iterable[Any]) -> None:
    """Refuse to take another spelling of a known level for a new one."""
    if not _spelling_matters(levels):
        return
    known = {_fold(level): level for level in levels}
    if len(known) < len(levels):
        return  # spelling told levels apart in training
    for label in unseen:
        if _fold(label) in known:
            raise ValueError(
                f"{title} holds {label!r} where the training data had {known[_fold(label)]!r}. "
                "Spell them alike, or give the column a categorical dtype if this is a new level."
            )


def _matcher(pattern: str) -> Callable[[Any], bool]:
    match = re.compile(pattern, re.IGNORECASE).fullmatch
    # The cut bounds the time that a long paragraph costs.
    return lambda label: match(str(label).strip()[:64]) is not None


def _nine_in_ten(counts: Mapping[Any, int], test: Callable[[Any], bool]) -> bool:
    """Whether nine in ten of the distinct values, or of the rows, pass the test."""
    passed = [count for label, count in counts.items() if test(label)]
    return 10 * len(passed) >= 9 * len(counts) or 10 * sum(passed) >= 9 * sum(counts.values())


def _fold(label: Any) -> Any:
    if not isinstance(label, str):
        return label
    folded = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return folded.rstrip(".") or folded


def _spelling_matters(levels: Sequence[Any]) -> bool:
    if len(levels) > _FEW_SPELLINGS:
        return False
    # In a long list of one- or two-letter codes, case is part of the code.
    return len(levels) <= _MANY_NUMBERS or any(len(str(level)) > 2 for level in levels)


def _two_spellings(levels: Sequence[Any]) -> tuple[Any, Any] | None:
    if _spelling_matters(levels):
        first: dict[Any, Any] = {}
        for level in levels:
            if first.setdefault(_fold(level), level) is not level:
                return first[_fold(level)], level
    return None
