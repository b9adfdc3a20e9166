"""No source file but the lifecycle writes an item's state. test_state_machine.py checks the executed SQL too."""

import ast
import re
from pathlib import Path

import pytest

from annotator.items import lifecycle

pytestmark = pytest.mark.no_database
LIFECYCLE_PATH = Path(lifecycle.__file__)
ROOT_DIRECTORY = LIFECYCLE_PATH.parents[2]
STATE_NAMES = {*lifecycle.STATE_COLUMNS, "labels"}
WRITE_METHODS = {"update", "update_in_lock_order", "save", "bulk_update"}
CREATE_METHODS = {"create", "bulk_create", "get_or_create", "update_or_create"}
# Some state columns have the same name in other models, whose variables and querysets match this pattern.
OTHER_MODEL_PATTERN = re.compile(r"(?i)^(self|rows|\w*(vote|decision|repair|task|flag)s?)\b")
RAW_WRITE_PATTERN = re.compile(r'(?i)(UPDATE|INSERT\s+INTO)\s+"?annotator_item\b')


def is_state_write(node):
    match node:
        case ast.Attribute(value=target, attr=name, ctx=ast.Store()):
            return name in STATE_NAMES and not OTHER_MODEL_PATTERN.match(ast.unparse(target))
        case ast.Call(func=ast.Name("Item")) | ast.Call(func=ast.Name("insert_rows"), args=[ast.Name("Item"), *_]):
            return True
        case ast.Call(func=ast.Attribute(value=target, attr=method)) if method in CREATE_METHODS:
            return bool(re.match(r"Item\.|\w+\.(item_set|items|originals)\b", ast.unparse(target)))
        case ast.Call(func=ast.Attribute(value=target, attr=method)) if method in WRITE_METHODS:
            names = {keyword.arg for keyword in node.keywords}
            if method in ("save", "bulk_update"):
                names |= {child.value for child in ast.walk(node) if isinstance(child, ast.Constant)}
            saves_whole_item = method == "save" and not node.keywords and ast.unparse(target).endswith("item")
            return saves_whole_item or bool(names & STATE_NAMES and not OTHER_MODEL_PATTERN.match(ast.unparse(target)))
        case ast.Constant(str(text)):
            return bool(RAW_WRITE_PATTERN.search(text))
    return False


def list_state_writes(source):
    return [node for node in ast.walk(ast.parse(source)) if is_state_write(node)]


def test_only_the_lifecycle_writes_item_state():
    paths = [
        path
        for package in ("mathvet", "annotator", "sandbox", "review")
        for path in (ROOT_DIRECTORY / package).rglob("*.py")
        if "migrations" not in path.parts and path != LIFECYCLE_PATH
    ]
    # A file that uses no Django model cannot reach an item.
    sources = {path: text for path in paths if re.search(r"\bmodels\b", text := path.read_text(encoding="utf-8"))}
    assert len(sources) > 100
    writes = [f"{path}:{node.lineno}" for path, source in sources.items() for node in list_state_writes(source)]
    assert writes == []


@pytest.mark.parametrize(
    "source",
    [
        "item.status, count = 'review', 0",
        "fix.item.labels = verdict",
        "item.save()",
        "locked.save(update_fields=['gold'])",
        "batch.items.filter(row=1).update(fate='dropped')",
        "lifecycle.update_in_lock_order(items, basis='')",
        "Item.objects.bulk_update(items, ['precedent'])",
        "Item.objects.create(row=1)",
        "Item(version=1)",
        "insert_rows(Item, columns, rows)",
        "cursor.execute('UPDATE annotator_item SET gold = true')",
    ],
)
def test_each_kind_of_write_is_detected(source):
    assert list_state_writes(source)
