"""Tells from a column's name and first values whether it holds categories, numbers or lists."""

import re

import numpy as np
import polars as pl

from ctrbench.data import numerals
from ctrbench.data.values import split_list

ID_WORDS = {"id", "ids", "uid", "uuid", "guid", "key", "hash", "code", "zip", "zipcode", "postcode", "sku", "ip"}
ID_WORDS |= {"version", "phone", "type", "category", "idx", "index"}
_THINGS = {"user", "item", "ad", "movie", "product", "campaign", "site", "app", "device", "creative", "session"}
_THINGS |= {"city", "country", "region", "advertiser", "publisher", "customer", "account", "shop", "brand"}
_QUANTITIES = {"count", "cnt", "num", "n", "total", "sum", "avg", "mean", "price", "amount", "cost", "bid", "age"}
_QUANTITIES |= {"income", "salary", "revenue", "spend", "duration", "seconds", "minutes", "days", "length", "size"}
_QUANTITIES |= {"clicks", "views", "visits", "impressions", "quantity", "qty", "distance", "score", "rate", "balance"}
_LIST_SEPARATORS = "|;,^ "
FEW = 12  # so few whole numbers lose nothing as categories


def words(name: str) -> list[str]:
    """userId, user_id and "User ID" all give user and id."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def named_as_id(name: str) -> bool:
    last = words(name)[-1:] or [""]
    return last[0] in ID_WORDS | _THINGS or last[0].removesuffix("id") in _THINGS or words(name)[:1] == ["id"]


def is_number(name: str, text: pl.Series, decimal: str) -> tuple[bool, str]:
    """Whether a column holds quantities, and the reason where it is a close call.

    Whole numbers are ids unless their name or their spread says otherwise, because an id read as a quantity is
    merged with its neighbours.
    """
    filled = text.filter(~numerals.is_missing(text))
    read = numerals.parse(filled, decimal).drop_nulls().to_numpy()
    read = read[np.isfinite(read)]
    if not read.size or read.size < 0.9 * filled.len():
        return False, ""
    counted = bool(_QUANTITIES.intersection(words(name)))
    if named_as_id(name) and not (counted and words(name)[-1] not in ID_WORDS):
        return False, "named like an id"
    if counted:
        return True, ""
    if filled.str.contains(r"^(0\d|[-+]?\d{16,}$|[0-9]+e[0-9]+$)").any():
        return False, "digits that spell an id"
    if (read != np.floor(read)).any():
        return True, ""
    distinct, counts = np.unique(read, return_counts=True)
    if distinct.size <= FEW:
        return False, ""
    if read.size == filled.len() and _spread_like_a_quantity(distinct, counts):
        return True, "spread like a quantity; see --categories"
    return False, "whole numbers that may be ids; see --numbers"


def _spread_like_a_quantity(distinct: np.ndarray, counts: np.ndarray) -> bool:
    if np.mean(distinct < 0) > 0.1 and np.abs(distinct).max() < 1e8:  # beyond that, a signed hash
        return True
    low, middle, high = np.quantile(np.repeat(distinct, counts), (0.1, 0.5, 0.9))
    if distinct.size > counts.sum() / 5:  # too sparse to show a curve, but ids have no long tail
        return bool(high - middle > 2 * (middle - low) and np.mean(np.diff(distinct) == 1) < 0.9)
    # Neighbouring quantities are about equally common, and counts start near zero. Neither holds for ids.
    heights = np.log(counts)
    return bool(distinct[0] <= FEW * 2 and np.mean(np.diff(heights) ** 2) < 0.6 * heights.var())


def list_separator(text: pl.Series, declared: bool) -> str | None:
    """The separator, if the text is of lists: items that recur in different company."""
    distinct = text.drop_nulls().unique()
    if distinct.is_empty():
        return "|" if declared else None
    bracketed = distinct.str.contains(r"(?s)^(\[.*\]|\{[^:]*\})$").all()
    present = [
        mark for mark in _LIST_SEPARATORS if distinct.str.contains(mark, literal=True).sum() > distinct.len() / 10
    ]
    if bracketed and present:
        return "," if "," in present else present[0]
    for mark in present:
        items = split_list(distinct, mark).explode().str.strip_chars().n_unique()
        if declared or mark == "|" or items < distinct.len() * (0.25 if mark == " " else 0.9):
            return mark
    return (
        next((mark for mark in _LIST_SEPARATORS if distinct.str.contains(mark, literal=True).any()), "|")
        if declared
        else None
    )
