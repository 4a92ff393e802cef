"""MovieLens ratings as clicks, as in the CAN paper: above 3 is positive, 3 is left out, below 3 is negative."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from ctrbench.data.encoding import Encoding, FieldRule, Layout, categories
from ctrbench.data.files import Files
from ctrbench.data.source import Download, Source
from ctrbench.specs.errors import InputError

if TYPE_CHECKING:
    from ctrbench.data.chunk import Chunk

_RATINGS = ("user", "movie", "rating", "timestamp")
_GENRES = (
    *("unknown", "Action", "Adventure", "Animation", "Children's", "Comedy", "Crime", "Documentary", "Drama"),
    *("Fantasy", "Film-Noir", "Horror", "Musical", "Mystery", "Romance", "Sci-Fi", "Thriller", "War", "Western"),
)
# Ratings, users and movies, in that order.
_1M = {
    "ratings.dat": Layout(_RATINGS, "::"),
    "users.dat": Layout(("user", "gender", "age", "occupation", "zip"), "::"),
    "movies.dat": Layout(("movie", "title", "genres"), "::", encoding="latin-1"),
}
_100K = {
    "u.data": Layout(_RATINGS, "\t"),
    "u.user": Layout(("user", "age", "gender", "occupation", "zip"), "|"),
    "u.item": Layout(("movie", "title", "released", "video", "url", *_GENRES), "|", encoding="latin-1"),
}


def _read(files: Files, layouts: dict[str, Layout]) -> Iterator["Chunk"]:
    import polars as pl

    from ctrbench.data.lines import read_layout

    tables = {
        member.name: list(read_layout(member, layouts[member.name]))
        for member in files.members()
        if member.name in layouts
    }
    if absent := [name for name in layouts if not tables.get(name)]:
        raise InputError(f"{files.path} lacks {', '.join(absent)}. Pass the whole archive, or the unpacked folder.")
    ratings, *others = (tables[name] for name in layouts)
    users, movies = (pl.concat(chunk.frame for chunk in chunks) for chunks in others)
    if "genres" not in movies.columns:
        flagged = [pl.when(pl.col(genre) == "1").then(pl.lit(genre)) for genre in _GENRES]
        movies = movies.with_columns(genres=pl.concat_str(flagged, separator="|", ignore_nulls=True))
    for chunk in ratings:
        stars = chunk.frame["rating"].cast(pl.Float64, strict=False)
        chunk.refuse("rating", ~stars.is_between(1, 5).fill_null(False), "Ratings run from 1 to 5.")
        frame = chunk.frame.with_columns(label=stars > 3)
        for key, table in (("user", users), ("movie", movies.select("movie", "genres"))):
            frame = frame.join(table.unique(key, keep="first"), key, "left", maintain_order="left")
        yield replace(chunk, frame=frame).filter((stars != 3).to_numpy())


_ENCODING = Encoding(
    (*categories("user", "movie", "gender", "age", "occupation", "zip"), FieldRule("genres", "list", "genres", "|")),
    "label",
    time="timestamp",
    time_format="unix-s",
    group="user",
)
_SITE = "https://files.grouplens.org/datasets/movielens"
SOURCES = (
    Source(
        "movielens",
        "MovieLens-1M ratings as clicks: 739,012 rows (6 MB download).",
        _ENCODING,
        lambda files: _read(files, _1M),
        download=Download(
            "ml-1m.zip",
            (f"{_SITE}/ml-1m.zip",),
            "sha256:a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
        ),
    ),
    Source(
        "movielens-100k",
        "MovieLens-100K ratings as clicks: 72,855 rows (5 MB download).",
        _ENCODING,
        lambda files: _read(files, _100K),
        download=Download(
            "ml-100k.zip",
            (f"{_SITE}/ml-100k.zip",),
            "sha256:50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
        ),
    ),
)
