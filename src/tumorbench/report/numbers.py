"""How figures are written, alike in the report, the paper and the terminal."""

import re
from collections.abc import Callable

from tumorbench.statistics.figures import Estimate

UNDEFINED = "\N{EN DASH}"


def percent(share: float | None) -> str:
    """One decimal, but a few leaks never round to none, nor a few errors to a perfect score."""
    text = _formatter(".1%")(share)
    return text if share in (0, 1) else {"0.0%": "<0.1%", "100.0%": ">99.9%"}.get(text, text)


def _formatter(style: str) -> Callable[[float | None], str]:
    return lambda value: UNDEFINED if value is None else re.sub("^-", "\N{MINUS SIGN}", format(value, style))


def whole(count: float | None) -> str:
    """A mean of counts keeps a decimal."""
    return UNDEFINED if count is None else format(round(count, 1), ",g" if count % 1 else ",.0f")


def listing(names: list[str]) -> str:
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last


def p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def points(share: float | None) -> str:
    return _formatter("+z.1f")(share and 100 * share)


def with_interval(figure: Estimate | None, style: Callable[[float | None], str] = percent) -> str:
    if figure is None or figure.value is None:
        return UNDEFINED
    return f"{style(figure.value)} ({style(figure.low)} to {style(figure.high)})"


decimal, brief = _formatter(".3f"), _formatter(".3g")
FILTERS: dict[str, Callable[..., str]] = {
    "percent": percent,
    "whole_percent": _formatter(".0%"),
    "decimal": decimal,
    "signed": _formatter("+z.3f"),
    "points": points,
    "brief": brief,
    "whole": whole,
    "p_value": p_value,
    "listing": listing,
    "with_interval": with_interval,
}
