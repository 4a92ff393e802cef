import gzip
import io
import math
import statistics
import subprocess
import sys
import tarfile
import zipfile
from collections import Counter

import polars as pl
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

from ctrbench.data import lines, pipeline
from ctrbench.data.catalogue import BUILT_IN, SOURCES
from ctrbench.data.splitting import at_random
from ctrbench.specs.errors import InputError
from ctrbench.specs.schema import MISSING, RARE, ROW_GROUP_ROWS, SPLITS


def tar_of(name, text):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        for member, content in {"readme.txt": b"about", f"./{name}": text.encode(), "test.txt": b"1\t2\n"}.items():
            info = tarfile.TarInfo(member)
            info.size = len(content)
            tar.addfile(info, io.BytesIO(content))
    return packed.getvalue()


def zip_of(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_criteo_matches_plain_python(run, write, criteo_lines):
    text = criteo_lines(1500)
    result = run("criteo", source=write("train.txt", "".join(text)))
    cells, splits = [line.rstrip("\n").split("\t") for line in text], at_random(len(text), 0)
    rows = {name: [row for row, own in zip(cells, splits, strict=True) if own == n] for n, name in enumerate(SPLITS)}
    stored = {name: result.split(name) for name in SPLITS}

    def bucket(cell):
        return math.floor(math.log(int(cell)) ** 2) + 3 if int(cell) > 2 else int(cell)

    def compress(cell):
        return math.copysign(math.log1p(abs(int(cell))), int(cell))

    for column, field in enumerate(result.schema.fields, 1):
        token = bucket if field.kind == "number" else str
        seen = [row[column] for row in rows["train"] if row[column]]
        counts = Counter(map(token, seen))
        ids = {value: rank for rank, value in enumerate(sorted(counts, key=lambda key: (-counts[key], key)), 2)}
        assert field.size(10) == 2 + sum(count >= 10 for count in counts.values())
        for name in SPLITS:
            raw = [row[column] for row in rows[name]]
            assert stored[name][field.id_column].to_list() == [ids.get(token(c), RARE) if c else MISSING for c in raw]
            if field.kind == "number":
                mean, std = statistics.fmean(map(compress, seen)), statistics.pstdev(list(map(compress, seen)))
                scaled = [(compress(cell) - mean) / std if cell else 0 for cell in raw]
                assert stored[name][field.value_column].to_list() == pytest.approx(scaled, abs=1e-5)
    assert stored["test"]["label"].to_list() == [int(row[0]) for row in rows["test"]]
    assert (result.schema.rows, result.schema.min_count) == ({"train": 1200, "valid": 150, "test": 150}, 10)


def test_fingerprint_follows_content_alone(run, write, criteo_lines, monkeypatch):
    text = "".join(criteo_lines(600))
    plain = write("folder/train.txt", text)
    expected = run("criteo", source=plain, rows="400").schema.fingerprint
    assert run("criteo", source=plain, rows="400", seed=1).schema.fingerprint != expected
    monkeypatch.setattr(lines, "BLOCK_BYTES", 40_000)
    monkeypatch.setattr(pipeline, "MAX_THREADS", 1)
    windows = write("other.gz", gzip.compress(text.replace("\n", "\r\n").encode() + b"\r\n"))
    for source in (plain.parent, write("c.tar.gz", tar_of("train.txt", text)), windows):
        assert run("criteo", source=source, rows="400", name="other").schema.fingerprint == expected


def test_only_training_rows_shape_the_encoding(run, write, criteo_lines):
    text, other = criteo_lines(300), criteo_lines(300, seed=1)
    changed = [own if split == 0 else new for own, new, split in zip(text, other, at_random(300, 0), strict=True)]
    first = run("criteo", source=write("a.txt", "".join(text)), name="a")
    second = run("criteo", source=write("b.txt", "".join(changed)), name="b")
    assert first.split("train").equals(second.split("train"))
    assert first.schema.fields == second.schema.fields


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda line: line.rsplit("\t", 1)[0] + "\n", "line 171: expected 40 columns, found 39"),
        (lambda line: "1\t" + line.rstrip() + "\tx\n", "line 171: expected 40 columns, found 4"),
        (lambda line: "2" + line[1:], "line 171: 'label' is '2'"),
        (lambda line: line[:2] + "x" + line[2:], "line 171: 'I1' is 'x"),
    ],
)
def test_bad_row_is_named_and_earlier_data_stays(run, write, root, criteo_lines, monkeypatch, edit, message):
    monkeypatch.setattr(lines, "BLOCK_BYTES", 30_000)
    text = criteo_lines(200)
    good = run("criteo", source=write("train.txt", "".join(text)))
    before = good.all_rows()
    text[170] = edit(text[170])
    with pytest.raises(InputError, match=f"train.txt, {message}"):
        run("criteo", source=write("train.txt", "".join(text)))
    assert good.all_rows().equals(before)
    assert [path.name for path in root.iterdir() if path.is_dir()] == ["criteo"]


def test_broken_sources_are_refused(run, write, tmp_path, criteo_lines):
    whole = tar_of("train.txt", "".join(criteo_lines(200)))
    for source, message in {
        tmp_path / "absent.tar.gz": "does not exist",
        write("cut.tar.gz", whole[: len(whole) // 2]): "damaged or cut short",
        write("checksum.tar.gz", whole[:-8] + bytes(8)): "damaged or cut short",
        write("text.zip", "not an archive"): "damaged or cut short",
        write("other.tar.gz", tar_of("rows.txt", "")): "holds no train.txt",
        write("empty.txt", ""): "holds no rows",
    }.items():
        with pytest.raises(InputError, match=message):
            run("criteo", source=source)


@pytest.mark.parametrize(
    ("what", "options", "message"),
    [
        ("critio", {}, "Did you mean 'criteo'"),
        ("demo", {"rows": "many"}, "--rows takes"),
        ("demo", {"split": "randm"}, "Did you mean 'random'"),
        ("demo", {"split": "time"}, "needs a time column"),
        ("demo", {"label": "x"}, "--label is for your own tables"),
        ("demo", {"ignore": ("usr",)}, "Did you mean 'user'"),
        ("demo", {"name": "../out"}, "cannot name a data set"),
        ("avazu", {}, "--source PATH"),
        ("frappe-x1", {"split": "random"}, "keeps its published split"),
    ],
)
def test_bad_options_are_refused(run, what, options, message):
    with pytest.raises(InputError, match=message):
        run(what, **options)


def test_demo_is_pinned_and_knows_its_answer(run):
    result = run("demo")
    assert result.schema.fingerprint == "98965dc48ef52e4e"  # published results depend on it
    train, planted = result.split("train"), result.schema.planted
    assert roc_auc_score(train["label"], train["truth"]) == pytest.approx(0.826, abs=0.001)
    assert train["label"].mean() == pytest.approx(train["truth"].mean(), abs=0.01)
    assert {*planted.useful, *planted.noise} == {field.name for field in result.schema.fields}
    for name in (*planted.useful, *planted.noise):
        spread = train.group_by(f"id:{name}").agg(pl.col("truth").mean())["truth"].std()
        assert (spread > 0.02) == (name in planted.useful), name


def test_row_groups_are_even_across_chunks(run):
    stored = pq.ParquetFile(run("demo", rows="90,000").prepared.dataset.path("train")).metadata
    sizes = [stored.row_group(group).num_rows for group in range(stored.num_row_groups)]
    assert sizes == [ROW_GROUP_ROWS, ROW_GROUP_ROWS, 72_000 - 2 * ROW_GROUP_ROWS]


def test_movielens_joins_its_files_and_drops_threes(run, write):
    ratings = [(user, movie, (user + movie * 2) % 5 + 1) for user in range(1, 31) for movie in range(1, 11)]
    members = {
        "ml/ratings.dat": "".join(f"{u}::{m}::{stars}::{1000 + n}\n" for n, (u, m, stars) in enumerate(ratings)),
        "ml/users.dat": "".join(f"{user}::{'MF'[user % 2]}::25::3::0{user}\n" for user in range(1, 31)),
        "ml/movies.dat": "".join(f'{m}::Été: "{m}::Drama{"|War" * (m % 2)}\n' for m in range(1, 11)).encode("latin-1"),
    }
    result = run("movielens", source=write("ml.zip", zip_of(members)), split="time")
    kept = [rating for rating in ratings if rating[2] != 3]
    rows, genres = result.all_rows(), result.vocabulary("genres")
    assert rows["label"].to_list() == [int(stars > 3) for _, _, stars in kept]
    assert rows["id:genres"].to_list() == [[genres["Drama"], *[genres["War"]] * (movie % 2)] for _, movie, _ in kept]
    assert rows["group"].n_unique() == 30
    assert "01" in result.vocabulary("zip")
    del members["ml/users.dat"]
    with pytest.raises(InputError, match=r"lacks users\.dat"):
        run("movielens", source=write("ml.zip", zip_of(members)))


@pytest.mark.parametrize("name", [name for name, source in SOURCES.items() if source.split == "given"])
def test_bars_rows_stay_in_their_splits(run, write, name):
    encoding = SOURCES[name].encoding
    labels = {"train": [0, 1, 1, 0, 1], "valid": [1, 0, 0], "test": [0, 1]}

    def csv(own):
        columns = {column: ["14102500" if column == "hour" else "1"] * len(own) for column in encoding.columns()}
        return pl.DataFrame(columns | {encoding.label: own}).write_csv()

    result = run(name, source=write("x.zip", zip_of({f"x/{split}.csv": csv(own) for split, own in labels.items()})))
    assert {split: result.split(split)["label"].to_list() for split in SPLITS} == labels
    assert "Not comparable with published results" in result.schema.notes[0]
    if name == "criteo-x1":
        assert result.split("test")["value:I1"].to_list() == [1, 1]
    if name == "avazu-x4":  # 25 October 2014 was a Saturday
        assert [*result.vocabulary("hour_weekday"), *result.vocabulary("hour_weekend")] == ["6", "1"]


def test_listing_loads_no_heavy_library():
    code = "import sys, ctrbench.data.store; print({'polars', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
    assert {"criteo", "criteo-sample", "movielens", "movielens-100k", "demo", "movielenslatest-x1"} < set(BUILT_IN)


@pytest.mark.parametrize(
    ("name", "file", "rows", "positives", "fields", "fingerprint"),
    [
        ("criteo", "criteo-228k.tar.gz", 228_377, 57_612, 39, "5d51981ef5a7df12"),
        ("movielens", "ml-1m.zip", 739_012, 575_281, 7, "6573c672e6d79515"),
        ("movielens-100k", "ml-100k.zip", 72_855, 55_375, 7, None),
        ("avazu", "avazu-33k.csv.gz", 33_261, 5_680, 24, None),
    ],
)
def test_real_data(run, real, name, file, rows, positives, fields, fingerprint):
    schema = run(name, source=real / file).schema
    assert (sum(schema.rows.values()), sum(schema.positives.values()), len(schema.fields)) == (rows, positives, fields)
    assert fingerprint in (None, schema.fingerprint)
