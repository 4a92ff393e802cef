"""Turns a built-in data set or a user's table, with the options, into a job for the pipeline."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import polars as pl

from ctrbench.data import config
from ctrbench.data.catalogue import SOURCES
from ctrbench.data.chunk import Chunk, peek, require_column
from ctrbench.data.download import altered_members, fetch
from ctrbench.data.encoding import Encoding, Layout
from ctrbench.data.files import Files
from ctrbench.data.inference import LABEL_NAMES, infer
from ctrbench.data.options import PrepareOptions
from ctrbench.data.source import Job, Source, SplitRule
from ctrbench.data.table import TableReader, title_of
from ctrbench.specs.errors import InputError
from ctrbench.specs.progress import Progress
from ctrbench.specs.schema import Split

TABLE_MIN_COUNT = 2  # values seen once share the row for rare values, and so train it for unseen ones
_FOR_BUILT_IN = {"source", "name", "rows", "split", "seed", "ignore", "max_values", "config"}


def built_in_job(source: Source, options: PrepareOptions, root: Path, scratch: Path, progress: Progress) -> Job:
    if unfit := sorted(set(config.given(options)) - _FOR_BUILT_IN):
        flag = unfit[0].replace("_", "-")
        raise InputError(f"--{flag} is for your own tables; {source.name} has fixed columns. Leave it out.")
    if source.split == "given" and options.split:
        raise InputError(f"{source.name} keeps its published split. Leave out --split.")
    split = _split_rule(options, source.encoding, source.split)
    names = [rule.name for rule in source.encoding.fields]
    ignored = {require_column(name, names): "by --ignore" for name in options.ignore}
    fields = tuple(rule for rule in source.encoding.fields if rule.name not in ignored)
    encoding = replace(source.encoding, fields=fields)
    rows, notes = config.sample_size(options.rows, source.rows), source.notes
    job = Job(source.name, source.name, iter(()), encoding, split, options, rows, source.min_count, ignored=ignored)
    if source.generate:
        if options.source:
            raise InputError(f"{source.name} is generated, so it takes no --source.")
        chunks = source.generate(rows or source.rows or 0, options.seed)
        return replace(job, chunks=chunks, rows=None, notes=notes, planted=source.planted)
    if options.source:
        files = Files(options.source)
    elif source.download:
        files = Files(fetch(source.name, source.download, root, scratch, progress))
    else:
        raise InputError(f"{source.name} has no open download. Run: ctrbench prepare {source.name} --source PATH")
    if source.download and (altered := altered_members(files, source.download)):
        notes = (f"Not comparable with published results: {', '.join(altered)} differ from the published files.",)
        progress.message(notes[0])
    assert source.read, "a source either generates or reads"
    return replace(job, title=str(files.path), chunks=source.read(files), share_read=files.share_read, notes=notes)


def table_name(what: Path) -> str:
    """The file's name without its endings, or its folder's for a glob, and never a built-in data set's."""
    path = what.resolve()
    while not path.exists():
        path = path.parent
    name = re.sub(r"[^\w+-]+", "-", path.name.strip(".").split(".")[0]).strip("-+")[:80] or "table"
    return f"{name}-table" if name.lower() in SOURCES else name


def table_job(what: Files | pl.DataFrame, options: PrepareOptions, progress: Progress) -> Job:
    if options.source:
        raise InputError("--source is for built-in data sets. Name your own table in place of the data set.")
    rows = config.sample_size(options.rows, None)
    own: dict[Split, Files] = {}
    if options.valid and options.test:
        own = {"valid": Files(options.valid), "test": Files(options.test)}
        _check_apart([*own.values(), *([what] if isinstance(what, Files) else [])])
    reader = TableReader(
        [options.label] if options.label else LABEL_NAMES,
        Layout(options.columns, "", quoted=True) if options.columns else None,
        declared=(*options.numbers, *options.lists),
    )
    title = title_of(what)
    head, chunks = peek(reader.read(what), title)
    inferred = infer(head, options, typed=reader.sparse is not None)
    encoding = replace(inferred.encoding, layout=reader.layout, sparse=reader.sparse)
    split = "given" if own else _split_rule(options, encoding, "time" if encoding.time else "random")

    def all_chunks() -> Iterator[Chunk]:
        yield from (chunk.select(encoding.columns()) for chunk in chunks)
        for name, files in own.items():
            yield from (replace(chunk.select(encoding.columns()), split=name) for chunk in reader.read(files))
        if not own and len(reader.files) > 1:
            progress.message(f"Read {len(reader.files):,} files as one table, from {reader.files[0]} on.")

    job = Job("table", title, all_chunks(), encoding, split, options, rows, TABLE_MIN_COUNT, ignored=inferred.ignored)
    return replace(
        job,
        share_read=what.share_read if isinstance(what, Files) else job.share_read,
        screened=frozenset(rule.name for rule in encoding.fields if rule.column not in inferred.declared),
        remarks=inferred.notes,
        notes=tuple(f"{name} is not taken for the rows' time; --time splits by it." for name in inferred.other_times),
    )


def _split_rule(options: PrepareOptions, encoding: Encoding, default: SplitRule) -> SplitRule:
    if options.split in ("time", "group") and not getattr(encoding, options.split):
        raise InputError(f"--split {options.split} needs a {options.split} column, which --{options.split} names.")
    return cast(SplitRule, options.split or default)


def _check_apart(splits: list[Files]) -> None:
    seen: set[Path] = set()
    for files in splits:
        paths = {path.resolve() for path in files.paths}
        if shared := seen & paths:
            raise InputError(f"{min(shared)} would be in two splits. Give each split its own files.")
        seen |= paths
