"""Reads a table of external votes and matches its rows to items. It writes nothing."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import batched, chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from django.utils.translation import gettext as _

from annotator.batches.models import Batch
from annotator.importing import item_texts, key_shifts
from annotator.importing.file_labels import SHARED_COLUMN, has_untyped_error, read_labels
from annotator.importing.files import build_read_context
from annotator.importing.models import Import
from annotator.importing.raters import MAX_RATER_NAME_LENGTH, RaterMatch, match_raters
from annotator.importing.readers import Rejection, Row, read_rows, to_text
from annotator.importing.reports import build_no_rows_error
from annotator.importing.votes.columns import KNOWN_COLUMN_NAMES, find_vote_columns, get_cell_text
from annotator.items.models import Content, Item
from annotator.items.source_ids import AMBIGUOUS_ROW, map_source_ids_to_rows
from annotator.labelling.models import Vote
from annotator.labelling.submission import validate_judgement
from annotator.taxonomy import PRESENCE_COLUMNS, SIDES, Labels, Side, list_batch_sides, list_item_sides
from mathvet.errors import UserError
from mathvet.jobs.runner import ProgressCallback

MAX_CHUNK_ROWS = 500
MAX_NEW_RATERS = 1000
MAX_CACHED_LABELS = 2000
_VOTE_KINDS = frozenset(Vote.Kind.values)


class ParsedVote(NamedTuple):
    row: Row
    item: Item
    rater: str
    labels: Labels
    note: str


class ParsedChunk(NamedTuple):
    votes: list[ParsedVote]
    rejections: list[Rejection]
    unfrozen_contents: list[Content]  # their `fixed_steps` are set and must be saved, because a vote names a step


class VoteFile:
    """Call `check_file` first, then `iter_chunks`. Each reads the file once."""

    def __init__(self, run: Import, path: Path) -> None:
        self.run, self.path = run, path
        self.batch = Batch.objects.get(pk=run.batch_id or 0)
        self._rows = self._open_rows()
        self._first_rows = list(islice(self._rows, MAX_CHUNK_ROWS))
        names = dict.fromkeys(name for row in self._first_rows if isinstance(row, Row) for name in row.values)
        if not names:
            raise build_no_rows_error(self._first_rows)
        self.columns = columns = find_vote_columns(names, run.options.get("side", ""))
        unasked_sides = SIDES.keys() - {side.name for side in list_batch_sides(self.batch)}
        self._label_columns = {role: name for role, name in columns.labels.items() if role not in unasked_sides}
        self._text_columns = item_texts.find_text_columns(self.batch, names.keys() - columns.list_names())
        self._select_match(run.options.get("match", ""))
        self._labels_cache: dict[tuple[Any, ...], Labels] = {}
        self._different_text_indexes: set[int] = set()
        self.vote_count_by_rater: Counter[str] = Counter()
        self.raters: dict[str, RaterMatch] = {}

    def _open_rows(self) -> Iterator[Row | Rejection]:
        self.read_context = build_read_context(self.run)
        return read_rows(self.path, KNOWN_COLUMN_NAMES, self.read_context)

    def _select_match(self, match: str) -> None:
        columns = self.columns
        self._row_by_id = (
            map_source_ids_to_rows(self.batch) if match == "id" or (not match and columns.item != columns.row) else {}
        )
        self.match = match or ("id" if self._row_by_id else "row")
        self._key_column = (columns.row or columns.item) if self.match == "row" else columns.item
        self._is_explicit = bool(match) or self._key_column == columns.row
        self._row_column = columns.row if not match and self.match == "id" else ""  # it must agree with the id
        self._row_by_position = key_shifts.list_rows_by_position(self.batch) if match == "index" else []

    def describe_match(self) -> str:
        if self.match == "id":
            return _("Votes were matched to items by the ids that the items were imported with.")
        if self.match == "index":
            return _("Votes were matched to items by position in the imported file, counted from 0.")
        return _("Votes were matched to items by row number, counted from 0.")

    def check_file(self, report_progress: ProgressCallback, max_row_count: int | None = None) -> None:
        """Match the raters. Raise `UserError` if the file is unreadable, looks shifted or names too many raters."""
        keys: set[int] = set()
        is_verified_by_text = bool(self._text_columns)
        rows = enumerate(islice(chain(self._first_rows, self._rows), max_row_count))
        for chunk in batched(rows, MAX_CHUNK_ROWS):
            own_rows = [(index, row) for index, row in chunk if isinstance(row, Row) and not self._get_other_batch(row)]
            key_texts = {get_cell_text(row.values, self._key_column) for _index, row in own_rows}
            keys.update(key for key in map(key_shifts.parse_integer_key, key_texts) if key is not None)
            self.vote_count_by_rater.update(self._get_rater_name(row) for _index, row in own_rows)
            if len(self.vote_count_by_rater) > 20 * MAX_NEW_RATERS:
                raise self._build_rater_limit_error()
            if self._text_columns:
                is_verified_by_text &= self._compare_texts(own_rows)
            report_progress(int(self.read_context.fraction_read * 100), 1000)
        if not is_verified_by_text:
            self._check_keys(keys)
        self.match_accounts()

    def match_accounts(self) -> None:
        self.raters = match_raters(
            [name for name in self.vote_count_by_rater if 0 < len(name) <= MAX_RATER_NAME_LENGTH]
        )
        if sum(match.user_id is None for match in self.raters.values()) > MAX_NEW_RATERS:
            raise self._build_rater_limit_error()

    def _build_rater_limit_error(self) -> UserError:
        message = _("The file names more than %(most)d new raters. Check its column %(column)s.")
        return UserError(message % {"most": MAX_NEW_RATERS, "column": self.columns.rater})

    def _compare_texts(self, rows: list[tuple[int, Row]]) -> bool:
        """Record which of the indexed `rows` have another text than their item. Return whether all have a text."""
        matches = {}
        for index, row in rows:
            if isinstance(row_number := self._find_row_number(row), int):
                matches[index] = row, row_number
        results = item_texts.compare_texts(self.batch, self._text_columns, list(matches.values()))
        self._different_text_indexes.update(
            index for index, result in zip(matches, results, strict=True) if result is False
        )
        return all(results)

    def _check_keys(self, keys: set[int]) -> None:
        if self.match == "id":
            key_shifts.check_ids_not_shifted(self.batch, keys, self._row_by_id, is_explicit=self._is_explicit)
        elif self.match == "row":
            key_shifts.check_rows_not_shifted(self.batch, keys, is_explicit=self._is_explicit)
        else:
            key_shifts.check_range_not_shifted(keys, range(len(self._row_by_position)))

    def iter_chunks(self) -> Iterator[ParsedChunk]:
        for chunk in batched(enumerate(self._open_rows()), MAX_CHUNK_ROWS):
            yield self._parse_chunk(chunk)

    def _get_rater_name(self, row: Row) -> str:
        """Return the name with its spaces and accents in one form, since those differences are invisible."""
        return unicodedata.normalize("NFC", " ".join(to_text(row.values.get(self.columns.rater)).split()))

    def _get_other_batch(self, row: Row) -> str:
        name = self.columns.batch and get_cell_text(row.values, self.columns.batch)
        return "" if name == self.batch.name else name

    def _find_row_number(self, row: Row) -> int | UserError:
        """Return the batch's row that `row` names, or the reason why it names none."""
        if other_batch := self._get_other_batch(row):
            return item_texts.build_other_batch_error(other_batch)
        key = get_cell_text(row.values, self._key_column)
        if self.match == "id":
            return self._find_row_by_id(key, get_cell_text(row.values, self._row_column) if self._row_column else "")
        if self.match == "row":
            return self._parse_row_number(key)
        position = key_shifts.parse_integer_key(key)
        row_number = (
            self._row_by_position[position] if position is not None and position < len(self._row_by_position) else None
        )
        if row_number is None:
            return UserError(_("No item was imported from position “%(index)s”.") % {"index": key[:80]})
        return row_number

    def _parse_row_number(self, key: str) -> int | UserError:
        if (row_number := key_shifts.parse_integer_key(key)) is not None and row_number < self.batch.size:
            return row_number
        return UserError(_("The batch has no item in row “%(row)s”. Rows are counted from 0.") % {"row": key[:80]})

    def _find_row_by_id(self, key: str, row_key: str) -> int | UserError:
        row_number = self._row_by_id.get(key)
        if row_number is None and (number := key_shifts.parse_integer_key(key)) is not None:
            row_number = self._row_by_id.get(str(number))
        if row_key and (not key or row_number == AMBIGUOUS_ROW):
            return self._parse_row_number(row_key)
        if row_number is None:
            return UserError(_("The batch has no item with the id “%(id)s”.") % {"id": key[:80]})
        if row_number == AMBIGUOUS_ROW:
            return UserError(_("Several items have the id %(id)s. Match the votes by row number.") % {"id": key[:80]})
        if row_key and key_shifts.parse_integer_key(row_key) != row_number:
            message = _(
                "The item with the id “%(id)s” is in row %(row)d, not “%(given)s”. Choose to match by id or row."
            )
            return UserError(message % {"id": key[:80], "row": row_number, "given": row_key[:80]})
        return row_number

    def _parse_chunk(self, chunk: Sequence[tuple[int, Row | Rejection]]) -> ParsedChunk:
        rejections, matches = [], []
        for index, row in chunk:
            if isinstance(row, Rejection):
                rejections.append(row)
                continue
            is_different = index in self._different_text_indexes
            result = item_texts.build_different_text_error() if is_different else self._find_row_number(row)
            if isinstance(result, int):
                matches.append((row, result))
            else:
                rejections.append(Rejection(row.line, str(result), row.source.decode()))
        queryset = self.batch.get_items_by_rows({row_number for _row, row_number in matches}).filter(version=0)
        items = {item.row: item for item in queryset.only("batch", "row", "gold", *PRESENCE_COLUMNS)}
        step_column = self._label_columns.get("wrong_step")
        item_ids = [
            items[number].pk for row, number in matches if step_column and get_cell_text(row.values, step_column)
        ]
        contents = Content.objects.only("answer", "fixed_steps").in_bulk(item_ids)
        unfrozen_contents = [content for content in contents.values() if content.fixed_steps is None]
        for content in unfrozen_contents:
            content.fixed_steps = content.steps
        votes = []
        for row, row_number in matches:
            try:
                votes.append(self._parse_vote(row, items[row_number], contents.get(items[row_number].pk)))
            except UserError as error:
                rejections.append(Rejection(row.line, str(error), row.source.decode()))
        return ParsedChunk(votes, rejections, unfrozen_contents)

    def _parse_vote(self, row: Row, item: Item, content: Content | None) -> ParsedVote:
        if item.gold:
            raise UserError(_("The item is gold, and takes no votes from elsewhere."))
        if not (rater := self._get_rater_name(row)):
            raise UserError(_("The row names no rater."))
        if len(rater) > MAX_RATER_NAME_LENGTH:
            raise UserError(_("A rater's name can have up to %(limit)d characters.") % {"limit": MAX_RATER_NAME_LENGTH})
        if _is_later_vote(row):
            raise UserError(_("The vote is not from the first round on the text as it was imported."))
        if self.read_context.repeated_columns:
            for column in self.columns.list_names():
                self.read_context.check_unambiguous(row.values, column)
        note = to_text(row.values.get(self.columns.note))
        cache_key = (
            *(getattr(item, column) for column in PRESENCE_COLUMNS),
            *(to_text(row.values.get(name)) for name in self._label_columns.values()),
        )
        if (labels := self._labels_cache.get(cache_key)) and not note and labels.wrong_step is None:
            return ParsedVote(row, item, rater, labels, note)
        labels = labels or self._read_labels(row, list_item_sides(self.batch, item))
        validate_judgement(item, content, labels, note)
        if not note and len(self._labels_cache) < MAX_CACHED_LABELS:
            self._labels_cache[cache_key] = labels
        return ParsedVote(row, item, rater, labels, note)

    def _read_labels(self, row: Row, sides: Sequence[Side]) -> Labels:
        for side in sides:
            has_column = side.name in self._label_columns or (SHARED_COLUMN in self._label_columns and not side.setting)
            if side.prerequisite and not has_column:
                # Importing only the votes that label the prerequisite as faulty would bias agreement.
                raise UserError(_(side.texts.missing_column))
        labels = read_labels(row.values, self._label_columns, sides, has_step_list=False)
        if labels is None:
            raise UserError(_("The row has no label."))
        if has_untyped_error(labels):
            raise UserError(_("The row says that something is wrong, but names no error type."))
        return labels


def _is_later_vote(row: Row) -> bool:
    """Return whether `row` is a vote that agreement excludes; MathVet's own votes export includes those."""
    kind = "kind" in row.values and get_cell_text(row.values, "kind")
    return kind in _VOTE_KINDS and (kind != Vote.Kind.FIRST or get_cell_text(row.values, "version") not in ("", "0"))
