"""A table gives one result however it is saved, or a message that names the place and the cause."""

import csv
import gzip
import io
import random
import unicodedata

import polars as pl
import pytest

from ctrbench.data import lines
from ctrbench.data.encoding import MAX_COLUMNS, MAX_LINE_BYTES, MAX_LIST_LENGTH
from ctrbench.data.files import Files
from ctrbench.data.table import TableReader
from ctrbench.specs.errors import InputError


def dated(pattern):
    return lambda log: log.write_csv(datetime_format=pattern, quote_style="non_numeric")


def priced(spell, **options):
    return lambda log: log.with_columns(pl.col("price").map_elements(spell, pl.String)).write_csv(**options)


def labelled(no, yes):
    return lambda log: log.with_columns(pl.col("clicked").replace_strict({0: no, 1: yes})).write_csv()


SAVED = {
    "semicolons and decimal commas": lambda log: log.write_csv(separator=";", decimal_comma=True),
    "tabs": lambda log: log.write_csv(separator="\t"),
    "all quoted": lambda log: log.write_csv(quote_style="always"),
    "spaces after commas": lambda log: log.write_csv(quote_style="non_numeric").replace(",", ", "),
    "Windows": lambda log: "\ufeff" + log.write_csv(line_terminator="\r\n"),
    "old Mac": lambda log: log.write_csv(line_terminator="\r"),
    "title": lambda log: "Rows clicked in March, by day\nsep=,\n\n" + log.write_csv(),
    "empty rows": lambda log: log.write_csv().replace("\n", "\n\n  \n,,,,,\n", 3) + "\n\n",
    "trailing separators": lambda log: log.write_csv(line_terminator=",\n"),
    "joined files": lambda log: log[:150].write_csv() + log[150:].write_csv(),
    "pandas index": lambda log: log.with_row_index("").write_csv(),
    "label in capitals": lambda log: log.rename({"clicked": " CLICKED "}).write_csv(),
    "decomposed accents": lambda log: unicodedata.normalize("NFD", log.write_csv()),
    "missing as words": lambda log: log.with_columns(pl.col("price").cast(pl.String).fill_null("N/A")).write_csv(),
    "currency": priced(lambda price: f"${price:,.2f}"),
    "thousands points": priced(lambda price: f"{price:_.2f} €".replace(".", ",").replace("_", "."), separator=";"),
    "-1/1": labelled("-1", "1"),
    "yes/no": labelled("No", "YES"),
    "true/false": labelled("False", "True"),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%-m/%-d/%y %-I:%M %p"),
    "month names": dated("%a, %d %b %Y %H:%M:%S GMT"),
    "zone": dated("%Y-%m-%dT%H:%M:%S+05:30"),
    "Apache": dated("[%d/%b/%Y:%H:%M:%S +0000]"),
    "basic ISO": dated("%Y%m%dT%H%M%SZ"),
    "ctime": dated("%a %b %e %H:%M:%S %Y"),
    "date(1)": dated("%a %b %e %H:%M:%S EST %Y"),
    "zone name": dated("%Y-%m-%d %H:%M:%S EST"),
    "Go": dated("%Y-%m-%d %H:%M:%S +0000 UTC"),
    "JavaScript": dated("%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)"),
    "day first, short year": dated("%d/%m/%y %H:%M"),
    "digits": dated("%Y%m%d%H%M%S"),
    "unix": lambda log: log.with_columns(pl.col("timestamp").dt.epoch("ms")).write_csv(),
    "excel": lambda log: log.with_columns(pl.col("timestamp").dt.epoch("s") / 86_400 + 25_569).write_csv(),
}


@pytest.mark.parametrize("saved", SAVED)
def test_saved_forms_equal_the_data_frame(run, write, log, saved):
    expected = run(log).content()
    assert run(write("log.csv", SAVED[saved](log)), label="clicked").content() == expected


def test_containers_equal_the_data_frame(run, write, tmp_path, log):
    expected = run(log).schema.fingerprint
    log.cast({"country": pl.Categorical, "clicked": pl.Boolean}).write_parquet(tmp_path / "log.parquet")
    for number, part in enumerate(log.iter_slices(35)):
        write(f"parts/part-{number}.csv", part.select(log.columns[:: 1 - 2 * (number % 2)]).write_csv())
    write("parts/_SUCCESS", "")
    write("parts/README.md", "Not rows.")
    packed = write("log.CSV.GZ", gzip.compress(log.write_csv().encode()))
    for path in (tmp_path / "log.parquet", packed, tmp_path / "parts", tmp_path / "parts/part-*.csv"):
        assert run(path).schema.fingerprint == expected, path
    bare = write("bare.tsv", log.write_csv(separator="\t", include_header=False))
    assert run(bare, columns=tuple(log.columns)).content() == run(log).content()


def test_the_fingerprint_tells_apart_ways_of_reading_the_same_rows(run, write, log):
    prints = [
        run(write("bare.csv", log.select(names).write_csv(include_header=False)), columns=tuple(names))
        for names in (log.columns, [log.columns[-1], *log.columns[:-1]])
    ]
    forms = ("tabs", "semicolons and decimal commas", "day first", "month first", "unix")
    prints += [run(write("log.csv", SAVED[form](log))) for form in forms]
    assert len({result.schema.fingerprint for result in prints}) == len(prints)


@pytest.mark.parametrize("block", [1000, 1 << 20])
def test_stray_quotes_do_not_swallow_rows(run, write, monkeypatch, block):
    monkeypatch.setattr(lines, "BLOCK_BYTES", block)
    titles = {100: '"Best deal', 300: 'TV 55"'}
    text = "site\ttitle\tclicked\n" + "".join(f"a\t{titles.get(n, 'plain')}\t{n % 2}\n" for n in range(400))
    with pytest.raises(InputError, match=r"log.tsv, line 102: a quote opens here and closes on line 302"):
        run(write("log.tsv", text))


def test_lists_read_alike_in_any_spelling(run, log):
    expected = run(log).all_rows()
    lists = pl.col("tags").str.split("|")
    for tags in (lists, "['" + lists.list.join("', '") + "']", lists.list.join("; ") + ";"):
        assert run(log.with_columns(tags.alias("tags"))).all_rows().equals(expected)


@pytest.mark.parametrize("seed", range(12))
def test_cells_survive_any_quoting_and_block_size(write, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(lines, "BLOCK_BYTES", rng.randrange(30, 400))
    separator, alphabet = rng.choice(",;\t|"), rng.choice(['ab,;"', 'ab,;\t|"\n é', "abc'\\"])
    rows = [["1", *("".join(rng.choices(alphabet, k=rng.randrange(5))) for _ in range(2))] for _ in range(80)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])).writerows(
        [["y", "p", "q"], *rows]
    )
    chunks = TableReader(["y"]).read(Files(write("t.csv", text.getvalue())))
    read = [list(row) for chunk in chunks for row in chunk.frame.iter_rows()]
    assert read == [[cell.strip() or None for cell in row] for row in rows]


def with_line(line):
    return lambda log: log[:9].write_csv() + line + "\n" + log[9:].write_csv(include_header=False)


REFUSED = {
    "line 11: expected 6 columns, found 5": with_line("2024-03-02,0001,US,1.5,a"),
    "line 11: expected 6 columns, found 7": with_line("2024-03-02,0001,US,1,5,a,1"),
    "line 11: expected 6 columns, found 4": with_line("2024-03-02,0001,US,1\n2024-03-02,0001,US,1.5,a,1,,x"),
    "line 12: expected 6 columns, found 5": with_line("2024-03-02,0001,US,1.5,a,1,\n2024-03-02,0001,US,1.5,1"),
    "line 11: a quote opens here and never closes": with_line('2024-03-02,0001,"US,1.5,a,1'),
    "line 11: the quotes of this row do not match": with_line('2024-03-02,0001,"U"S,1.5,a,1'),
    "line 11: 'clicked' is 'maybe'.*Values seen: .*'maybe'": with_line("2024-03-02,0001,US,1.5,a,maybe"),
    "line 11: 'clicked' is empty": with_line("2024-03-02,0001,US,1.5,a,"),
    "line 11: 'clicked' is '-1'.*both -1 and 0": with_line("2024-03-02,0001,US,1.5,a,-1"),
    "line 11: 'price' is '#DIV/0!'": with_line("2024-03-02,0001,US,#DIV/0!,a,1"),
    "line 11: 'price' is 'inf'": with_line("2024-03-02,0001,US,inf,a,1"),
    "line 11: 'timestamp' is '2024-13-45'": with_line("2024-13-45,0001,US,1.5,a,1"),
    "line 11: 'timestamp' is empty.*needs every row's time": with_line(",0001,US,1.5,a,1"),
    "line 11: 'user_id' is '1.00001E.18'.*rounded": with_line("2024-03-02,1.00001E+18,US,1.5,a,1"),
    "line 11: .*at most 1,000 items": with_line(f"2024-03-02,0001,US,1.5,{'a|' * (MAX_LIST_LENGTH + 1)},1"),
    "a line longer than the limit": with_line("x" * (MAX_LINE_BYTES + 1)),
    "more than the limit of 1,000": lambda log: ",".join(f"c{n}" for n in range(MAX_COLUMNS)) + ",clicked\n",
    "two columns are called 'price'": lambda log: log.write_csv().replace("tags", "price", 1),
    "Unknown column 'clicked'. Did you mean 'klicked'": lambda log: log.rename({"clicked": "klicked"}).write_csv(),
    "--columns names the columns": lambda log: log.write_csv(include_header=False),
    "not UTF-8": lambda log: log.write_csv().encode("cp1252"),
    "line 1: this is not UTF-8": lambda log: log.write_csv().encode("utf-16"),
    "holds no rows": lambda log: log.clear().write_csv(),
    "damaged or cut short": lambda log: b"PAR1 and no more",
    "day or the month may come first": lambda log: log[:150].write_csv(datetime_format="%d/%m/%Y %H:%M"),
    "the year may come first.*--time-format yy-mm-dd": dated("%y/%m/%d %H:%M"),
    "line 2: 'timestamp' is .*--time timestamp.*--time-format.*--split random": dated("%Y-%j %Hh%M"),
    "'price' seems to have a decimal comma, and 'os' a decimal point": lambda log: log.with_columns(
        os=pl.lit("10.1")
    ).write_csv(separator=";", decimal_comma=True),
    "'1,.*may set off thousands or decimals": priced(lambda price: f"{price % 900 + 1000:,.0f}"),
    r"'\d\.\d+'.*may set off thousands or decimals": priced(lambda price: f"{price:_.0f}".replace("_", ".")),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_file_and_the_cause(run, write, root, log, message):
    with pytest.raises(InputError, match=f"log.csv.*{message}"):
        run(write("log.csv", REFUSED[message](log)), label="clicked")
    assert not (root / "log").exists()


def test_options_settle_what_is_ambiguous(run, write, log):
    log = log[:150].with_columns(pl.col("price").round() + 1000)
    text = priced(lambda price: f"{price:,.0f}", datetime_format="%d/%m/%Y %H:%M")(log)
    assert run(write("log.csv", text), decimal=".", time_format="dmy").content() == run(log).content()


def test_options_settle_a_year_first_and_two_decimal_marks(run, write, log):
    log = log.with_columns(os=pl.Series(["10.1", "9.3"] * 200))
    text = log.write_csv(separator=";", decimal_comma=True, datetime_format="%y/%m/%d %H:%M")
    expected = run(log, categories=("os",)).content()
    assert run(write("log.csv", text), decimal=",", time_format="yy-mm-dd").content() == expected


def test_libfm_positions_become_fields(run, write):
    rng = random.Random(0)
    rows = [(rng.choice([-1, 1]), rng.randrange(5), 5 + rng.randrange(3), rng.choice([0, 0.5, -2])) for _ in range(200)]
    text = "".join(f"{y} {a}:1 {b}:1{f' 20:{x}' if x else ''} # note\n" for y, a, b, x in rows)
    table = pl.DataFrame(rows, {"label": int, "field1": str, "field2": str, "x20": float}, orient="row")
    expected = run(table, categories=("field1", "field2"), numbers=("x20",))
    assert run(write("rows.txt", text)).all_rows().equals(expected.all_rows())
    with pytest.raises(InputError, match=r"line 201: .*index:value pairs"):
        run(write("rows.txt", text + "1 3:1 six\n"))


def test_libsvm_rows_of_varying_length_become_a_list(run, write):
    rng = random.Random(0)
    bags = [sorted(rng.sample(range(9), rng.randrange(4))) for _ in range(100)]
    text = "".join(f"{rng.choice('01')} qid:{n} {' '.join(f'{i}:1' for i in bag)}\n" for n, bag in enumerate(bags))
    result = run(write("rows.svm", text), time="qid")
    ids = result.vocabulary("features")
    assert result.all_rows()["id:features"].to_list() == [[ids[str(index)] for index in bag] or [0] for bag in bags]
