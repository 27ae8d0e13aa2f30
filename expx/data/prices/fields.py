"""What the names in a table of prices mean: open, high, low, close, and the instrument that they belong to."""

import re
from collections.abc import Iterable
from typing import Any

# The closing prices, best first. Patterns ignore case, and the marks between words.
_CLOSES = (
    r"adj(usted)?_?(close|closing|prc|price)(_?price)?|close_?adj(usted)?|adjusted",
    r"(close|closing)(_?(price|last))?|px_?last|prccd|schluss(kurs)?|cl[oô]ture|cierre|fechamento|chiusura|收盘价?|終値",
    r"last(_?price)?|settle(ment)?(_?price)?|price|prc|nav|zuletzt|dernier|[uú]ltimo|kurs",
)
_OTHERS = (
    r"(adj(usted)?_?)?(open(ing)?|high|low|vol(ume)?)(_?price)?|px_?(open|high|low|volume)|vwap|dividends|stock_?splits"
    r"|capital_?gains|er(ö|oe)ffnung|erster|hoch|tief|volumen|开盘价?|最高价?|最低价?|成交量"
)
_FIELDS = [pattern.replace("_?", r"[\W_]*") for pattern in (*_CLOSES, _OTHERS)]
_ANY_FIELD = "|".join(_FIELDS)
# Some sources dress a name, as in <CLOSE>, "Close*" and "4. close".
_WHOLE = [re.compile(rf"(\d\. )?\W*({pattern})\W*", re.IGNORECASE) for pattern in _FIELDS]
_JOINED = [
    re.compile(rf"\W*(?P<field>{_ANY_FIELD})['\"]?[ _.,:|/-]+['\"]?(?P<instrument>.+?)['\")]*", re.IGNORECASE),
    re.compile(rf"[('\"]*(?P<instrument>.+?)['\"]?[ _.,:|/-]+['\"]?(?P<field>{_ANY_FIELD})\W*", re.IGNORECASE),
]
INSTRUMENT_NAME = re.compile(
    r"\W*(tic|tickers?|sym(bol)?s?|ric|isin|cusip|sedol|l?permno|gvkey|secid|code|ts_code|id"
    r"|(stock|asset|security|instrument|contract|fund|coin|pair)[\W_]?(id|code)?)\W*",
    re.IGNORECASE,
)


def field_rank(name: Any) -> int | None:
    """A field's place in the order of preference, from 0 for an adjusted close. None if the name is no field's."""
    return next((rank for rank, pattern in enumerate(_WHOLE) if pattern.fullmatch(str(name))), None)


def is_close(name: Any) -> bool:
    return field_rank(name) in range(len(_CLOSES))


def is_surely_close(name: Any) -> bool:
    """Unlike "price" or "NAV", such a name is never a ticker or the price of goods."""
    return field_rank(name) in range(len(_CLOSES) - 1)


def are_fields(names: Iterable[Any]) -> bool:
    """Whether the names are those of fields, and not tickers among which are LOW and OPEN."""
    distinct = set(names)
    n_fields = sum(field_rank(name) is not None for name in distinct)
    return any(map(is_surely_close, distinct)) or 2 * n_fields > len(distinct)


def best_close(names: Iterable[Any], price: Any = None) -> Any:
    """The name that is `price`, or by default the adjusted close or else the close. None if there is none."""
    if price is not None:
        return next((name for name in names if str(name) == str(price)), None)
    return min(filter(is_close, names), key=lambda name: field_rank(name) or 0, default=None)


def split_field(name: Any) -> tuple[str, str] | None:
    """The instrument and the field in a name such as "AAPL.Close" or "Volume_AAPL"."""
    if field_rank(name) is not None:
        return None
    splits = [found for pattern in _JOINED if (found := pattern.fullmatch(str(name)))]
    # LOW and OPEN are tickers too.
    best = max(splits, key=lambda found: (is_close(found["field"]), not found["field"].isupper()), default=None)
    return None if best is None else (best["instrument"], best["field"])
