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
_INITIALS = (set("mf"), set("yn"), set("tf"))  # letters that stand for words

_NUMBER = r"[-+\u2212(]?[$€£¥]?\s?[-+]?(\d[\d,.'\s]*|[.,]\d+)(e[-+]?\d+)?\s?[%$€£¥)]?-?"
_NUMBER += r"( [a-zµ°][a-z/²³]{0,5})?"  # a unit
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th)?"
_DATES = (
    r"[12]\d{3}[-/.]\d\d?[-/.]\d\d?",
    r"[12]\d{3}[-/](0[1-9]|1[0-2])",
    rf"[12]\d{{3}}[- ]{_MONTH}",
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
    if len(levels) > _FEW_SPELLINGS:
        return
    fold = _folding(levels)
    known = {fold(level): level for level in levels}
    if len(known) < len(levels):
        return  # spelling told levels apart in training
    for label in unseen:
        if fold(label) in known:
            raise ValueError(
                f"{title} holds {label!r} where the training data had {known[fold(label)]!r}. "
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


def _tidy(label: Any) -> str:
    """The label without its slips of spacing, Unicode form or a final full stop."""
    text = " ".join(unicodedata.normalize("NFKC", str(label)).split())
    return text.rstrip(".") or text


def _is_symbol(text: str) -> bool:
    """One letter, or one doubled as in the genotype `Aa`."""
    return text.isalpha() and len(text) <= 2 and len(set(text.lower())) == 1


def _folding(levels: Sequence[Any]) -> Callable[[Any], Any]:
    """What two spellings of one level have in common, in a column of these levels.

    Case tells symbols apart where the column writes them in both, unless they are initials.
    """
    symbols = list(filter(_is_symbol, map(_tidy, levels)))
    letters = "".join(symbols)
    case_counts = letters not in (letters.lower(), letters.upper()) and (
        {symbol.lower() for symbol in symbols} not in _INITIALS
    )

    def fold(label: Any) -> Any:
        if not isinstance(label, str):
            return label
        text = _tidy(label)
        return text if case_counts and _is_symbol(text) else text.casefold()

    return fold


def _two_spellings(levels: Sequence[Any]) -> tuple[Any, Any] | None:
    if len(levels) <= _FEW_SPELLINGS:
        fold, first = _folding(levels), dict[Any, Any]()
        for level in levels:
            if first.setdefault(fold(level), level) is not level:
                return first[fold(level)], level
    return None
