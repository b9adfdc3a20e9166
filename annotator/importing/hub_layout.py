"""Assigns a Hub dataset's files to configs and splits, by the rules of the `datasets` library's resolver."""

import glob
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from annotator.importing.readers.formats import FILE_FORMATS

Splits = dict[str, list[str]]  # split name -> file paths
Layout = dict[str, Splits]  # config name -> splits

ARCHIVE_SUFFIX = ".zip"  # `datasets` reads the files in such an archive as shards
IGNORED_NAMES = {"config.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json", "dummy_data.zip"}
METADATA_NAMES = {"metadata.csv", "metadata.jsonl", "metadata.parquet", "state.json"}
SUFFIX_PRIORITY = (".csv", ".json", ".jsonl", ".arrow", ".parquet")  # ascending; decides between equal file counts
SHARD_PATTERN = re.compile(r"data/([^/]+)-\d{5}-of-\d{5}[^/]*\.[^/]*")
SPLIT_KEYWORDS = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "dev", "val"),
    "test": ("test", "testing", "eval", "evaluation"),
}
# The first group that matches a file applies: split names in directory names, else in file names.
KEYWORD_GLOB_GROUPS = (
    ("**/{word}/**", "**/{word}{gap}*/**", "**/*{gap}{word}/**", "**/*{gap}{word}{gap}*/**"),
    ("**/{word}{gap}*", "**/*{gap}{word}{gap}*"),
)
_FORMAT_BY_SUFFIX = {suffix: file_format for file_format in FILE_FORMATS for suffix in file_format.suffixes}


def resolve_layout(paths: Iterable[str], card_configs: Any) -> tuple[Layout, str]:
    """Return the layout of the repository `paths`, and its default config's name or "".

    `card_configs` is the `configs` value of the dataset card. A declared split without readable files has no paths.
    """
    files = sorted(path for path in paths if _list_data_suffixes(path))
    if not (card_configs and isinstance(card_configs, list) and all(isinstance(entry, dict) for entry in card_configs)):
        card_configs = [{}]
    layout: Layout = {}
    default_config = ""
    for config in card_configs:
        name = str(config.get("config_name", "default"))
        directory = posixpath.normpath(f"/{config.get('data_dir') or ''}/").strip("/")
        prefix = f"{directory}/" if directory else ""
        relative_files = [file.removeprefix(prefix) for file in files if file.startswith(prefix)]
        declared_files = config.get("data_files")
        splits = (
            _match_declared_splits(relative_files, declared_files) if declared_files else _infer_splits(relative_files)
        )
        layout[name] = {
            split: [prefix + file for file in _select_one_format(split_files)] for split, split_files in splits.items()
        }
        if config.get("default") or (name == "default" and not default_config):
            default_config = name
    return (layout, default_config) if any(any(splits.values()) for splits in layout.values()) else ({}, "")


def resolve_converted_layout(paths: Iterable[str]) -> Layout:
    """Return the layout of the Hub's parquet conversion: `config/split/0000.parquet`, or `split-part0` and so on for
    a split with very many files.
    """
    layout: Layout = {}
    for path in sorted(paths):
        if len(parts := path.split("/")) == 3 and _list_data_suffixes(path):
            layout.setdefault(parts[0], {}).setdefault(re.sub(r"-part\d+$", "", parts[1]), []).append(path)
    return layout


def _list_data_suffixes(path: str) -> list[str]:
    suffixes = (f".{part.lower()}" for part in posixpath.basename(path).split(".")[1:])
    return [suffix for suffix in suffixes if suffix in _FORMAT_BY_SUFFIX or suffix == ARCHIVE_SUFFIX]


def _match_declared_splits(files: Sequence[str], declared_files: Any) -> Splits:
    if isinstance(declared_files, dict):
        declared_files = [{"split": split, "path": path} for split, path in declared_files.items()]
    globs_by_split: Splits = {}
    for entry in _to_list(declared_files):
        split, globs = (entry.get("split"), entry.get("path")) if isinstance(entry, dict) else ("train", entry)
        globs_by_split.setdefault(str(split), []).extend(posixpath.normpath(str(path)) for path in _to_list(globs))
    return {split: _match_globs(files, globs) for split, globs in globs_by_split.items()}


def _infer_splits(files: Sequence[str]) -> Splits:
    files, splits = _match_globs(files, ["**"]), Splits()
    for file in files:
        if shard := SHARD_PATTERN.fullmatch(file):
            splits.setdefault(shard[1], []).append(file)
    for globs in KEYWORD_GLOB_GROUPS:
        if not splits:
            for split, words in SPLIT_KEYWORDS.items():
                split_globs = [pattern.format(word=word, gap="[-._ 0-9]") for word in words for pattern in globs]
                if split_files := _match_globs(files, split_globs):
                    splits[split] = split_files
    return splits or {"train": list(files)}


def _match_globs(files: Sequence[str], globs: Iterable[str]) -> list[str]:
    """Return the `files` that match, in the order of `globs`. Hidden files, `__special` directories and
    `IGNORED_NAMES` match only a glob that names them.
    """
    matches: dict[str, None] = {}
    for pattern in globs:
        regex = re.compile(glob.translate(pattern, recursive=True, include_hidden=True, seps="/"))
        ignored_names = IGNORED_NAMES - {posixpath.basename(pattern)}
        for file in filter(regex.match, files):
            if posixpath.basename(file) not in ignored_names and _count_hidden(file) == _count_hidden(pattern):
                matches[file] = None
    return list(matches)


def _count_hidden(path: str) -> int:
    return len(re.findall(r"(?:^|/)(?:\.|__[^/]*(?=/))", path))


def _select_one_format(files: Sequence[str]) -> list[str]:
    """Return the archives among `files` and those in the most common format. Other formats hold copies or metadata."""
    data_files = [file for file in files if posixpath.basename(file) not in METADATA_NAMES] or files
    counts = Counter(suffix for file in data_files for suffix in _list_data_suffixes(file) if suffix != ARCHIVE_SUFFIX)
    if not counts:
        return []

    def rank_suffix(suffix: str) -> tuple[bool, int, int]:
        priority = SUFFIX_PRIORITY.index(suffix) if suffix in SUFFIX_PRIORITY else -1
        return suffix != ".xlsx", counts[suffix], priority  # `datasets` ignores workbooks

    suffixes = {*_FORMAT_BY_SUFFIX[max(counts, key=rank_suffix)].suffixes, ARCHIVE_SUFFIX}
    return [file for file in files if suffixes.intersection(_list_data_suffixes(file))]


def _to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []
