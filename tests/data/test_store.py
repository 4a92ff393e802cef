import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ctrbench.data.store import find_dataset, list_datasets
from ctrbench.specs.errors import InputError
from ctrbench.specs.progress import SILENT


def test_which_data_set_is_found(run, root, log):
    assert list_datasets(root) == []
    assert find_dataset(root, None, SILENT, prefer="criteo").schema.name == "demo"
    for age, name in enumerate(("b", "a")):
        schema = run(log, name=name).prepared.dataset.folder / "schema.json"
        os.utime(schema, (4e9 + age, 4e9 + age))
    assert [dataset.schema.name for dataset in list_datasets(root)] == ["a", "b", "demo"]
    for name, prefer, expected in [(None, None, "a"), (None, "b", "b"), (None, "criteo", "a"), ("demo", "b", "demo")]:
        assert find_dataset(root, name, SILENT, prefer).schema.name == expected
    with pytest.raises(InputError, match="Run: ctrbench prepare criteo"):
        find_dataset(root, "criteo", SILENT)
    with pytest.raises(InputError, match="Did you mean 'demo'"):
        find_dataset(root, "dmeo", SILENT)


def test_a_folder_of_the_users_is_never_replaced(run, write, root, log):
    source = write("store/clicks/part.csv", log.write_csv())
    with pytest.raises(InputError, match="Choose another --name"):
        run(source.parent)
    run(log, name="own")
    notes = write("store/own/notes.txt", "mine")
    with pytest.raises(InputError, match="Choose another --name"):
        run(log, name="own")
    assert (source.read_text(encoding="utf-8"), notes.read_text()) == (log.write_csv(), "mine")


def test_a_file_never_takes_a_built_in_name(run, write, log):
    assert run(write("criteo.csv", log.write_csv())).schema.name == "criteo-table"


def test_a_replacement_killed_halfway_loses_nothing(run, write, root, log):
    first = run(log).schema
    (root / "table").rename(root / ".previous.table")
    write("store/.draft.table/data/schema.json", "{")
    assert [dataset.schema for dataset in list_datasets(root)] == [first]
    second = run(log, split="random").schema
    assert find_dataset(root, "table", SILENT).schema == second != first
    assert [path.name for path in root.iterdir() if path.is_dir()] == ["table"]


def test_two_at_once_leave_one_whole_data_set(run, root, log):
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda rows: run(log, rows=rows), ("200", "300")))
    stored = find_dataset(root, "table", SILENT).schema
    assert stored in [result.schema for result in results]
    assert results[0].all_rows().height == sum(stored.rows.values())


def test_an_unusable_data_folder_is_explained(run, write, log):
    write("store", "a file where the folder should be")
    with pytest.raises(InputError, match="Cannot write table in"):
        run(log)
