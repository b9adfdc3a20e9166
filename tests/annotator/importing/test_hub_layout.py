"""Compare the assignment of files to splits with that of the `datasets` library."""

from pathlib import Path

import datasets
import pytest
import yaml

from annotator.importing.hub_layout import resolve_layout

SHARDED_FILES = [f"data/{split}-00000-of-00001.parquet" for split in ("train", "test", "test_hard")]
DECLARED_FILES = [{"split": "test", "path": ["b/**/*.jsonl", "./a/test-*"]}, {"split": "hard", "path": "a/test_hard*"}]


@pytest.mark.parametrize(
    ("paths", "config"),
    [
        (SHARDED_FILES, None),
        ([*SHARDED_FILES, "train.parquet"], None),
        (["train.jsonl", "test.jsonl", "test_hard.jsonl", "latest.jsonl", "evaluation.jsonl"], None),
        (["train-0.jsonl.zst", "train-1.jsonl.gz", "train-2.json.bz2", "train-3.jsonl.xz"], None),
        (["train/data-00000-of-00002.arrow", "train/data-00001-of-00002.arrow", "train/state.json"], None),
        (["train.csv", "train.jsonl"], None),
        (["train.parquet", "train.jsonl", "train.xlsx"], None),
        (["a.csv", "b.csv", "c.jsonl", "d.tsv"], None),
        (["train/test.jsonl", "dev/a.jsonl", "test.jsonl"], None),
        (["rows.jsonl", ".cache/a.jsonl", "__pycache__/a.jsonl", ".b.jsonl", "config.json"], None),
        (["a/test-1.jsonl", "a/test_hard.jsonl", "b/1.jsonl", "b/c/2.jsonl"], {"data_files": DECLARED_FILES}),
        (["a/train.jsonl", "a/test.jsonl", "b/train.jsonl"], {"data_dir": "a"}),
        (["a/1.jsonl", "a/b/2.jsonl"], {"data_files": "a/*"}),
    ],
)
def test_splits_match_datasets_resolver(tmp_path, paths, config):
    configs = config and [{"config_name": "default", **config}]
    for path in paths:
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text("{}")
    if configs:
        (tmp_path / "README.md").write_text(f"---\n{yaml.dump({'configs': configs})}---\n")
    builder = datasets.load_dataset_builder(str(tmp_path), cache_dir=str(tmp_path / ".datasets"))
    expected_splits = {
        str(split): list(dict.fromkeys(Path(file).relative_to(tmp_path).as_posix() for file in files))
        for split, files in builder.config.data_files.items()
    }
    assert resolve_layout(paths, configs) == ({"default": expected_splits}, "default")
