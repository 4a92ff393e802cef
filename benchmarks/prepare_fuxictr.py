"""FuxiCTR's preprocessing of Criteo, run in the peers' Python by prepare.py: prepare_fuxictr.py FOLDER.

FOLDER holds train.csv, valid.csv and test.csv. The steps are those of FuxiCTR's `build_dataset`, except that its
transform is called here, on batches of the same size, and not through Ray. Starting Ray sends requests to the cloud
providers' metadata addresses, which a benchmark should not do. On two cores FuxiCTR gives Ray one worker, so leaving
it out only spares the peer Ray's start-up time, copies and memory.
"""

import sys
from pathlib import Path

import pandas as pd
from fuxictr.datasets.criteo import CustomizedFeatureProcessor

BATCH_ROWS = 100_000


def main(folder: Path) -> None:
    category = {"active": True, "type": "categorical"}
    counts = {"name": [f"I{n}" for n in range(1, 14)], "dtype": "float", "preprocess": "convert_to_bucket"}
    hashes = {"name": [f"C{n}" for n in range(1, 27)], "dtype": "str"}
    label = {"name": "label", "dtype": "float"}
    processor = CustomizedFeatureProcessor([category | counts, category | hashes], label, "fuxictr", str(folder))
    splits = {
        split: processor.preprocess(processor.read_data(str(folder / f"{split}.csv")))
        for split in ("train", "valid", "test")
    }
    processor.fit(splits["train"], min_categr_count=10)
    for split, rows in splits.items():
        batches = (
            pd.DataFrame(processor.transform({column.name: column.to_numpy() for column in batch}))
            for batch in rows.collect().iter_slices(BATCH_ROWS)
        )
        pd.concat(batches, ignore_index=True).to_parquet(Path(processor.data_dir, f"{split}.parquet"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
