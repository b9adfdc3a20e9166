"""The dataset card. Its statistics are computed from the exported rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml
from django.utils import timezone
from django.utils.translation import gettext as _

from annotator.batches.models import Batch
from annotator.taxonomy import SIDES, list_batch_sides
from mathvet.templatetags.ui import EMPTY_PLACEHOLDER, format_number, format_percent
from review.exports.export_request import LICENCES, ExportRequest
from review.exports.reader import ExportRow
from review.reports.agreement.six_views import VIEWS, compute_agreement_by_view
from sandbox.verifiers.probing.findings import Finding
from sandbox.verifiers.tasks.models import PROBED_STATES, Task


@dataclass
class BatchStatistics:
    """Counts over the exported rows of one batch."""

    patterns: Counter[str] = field(default_factory=Counter)
    counts: Counter[Any] = field(default_factory=Counter)
    annotators: set[str] = field(default_factory=set)

    def add_row(self, row: ExportRow) -> None:
        item = row.original
        self.patterns[item.pattern] += 1
        counter_keys: list[Any] = ["items", row.outcome, ("basis", item.labels.is_judged and item.basis)]
        counter_keys += zip(SIDES.values(), item.labels.codes, strict=True)
        if row.task:
            counter_keys += ["tasks", ("audit", row.task.state), *row.task.findings]
            counter_keys += ["changed tasks"] * (row.task.current_id != row.task.original_id)
        for vote in (vote for version in row.versions for vote in version.votes):
            self.annotators.add(vote["annotator"])
            if vote["simulated"]:
                counter_keys.append("simulated")
        self.counts.update(counter_keys)


def render_card(
    export_request: ExportRequest, statistics_by_batch: dict[Batch, BatchStatistics], row_counts: dict[str, int]
) -> str:
    """Return the card as Markdown. `row_counts` maps each config name to its number of rows."""
    counts = sum((statistics.counts for statistics in statistics_by_batch.values()), Counter[Any]())
    title = ", ".join(batch.name for batch in statistics_by_batch)
    blocks = [
        "---\n"
        + yaml.safe_dump(_build_metadata(export_request, title, row_counts), allow_unicode=True, sort_keys=False)
        + "---",
        f"# {_escape_markdown(title)}",
        *_render_introduction(export_request, counts, row_counts),
        *_render_configs_section(row_counts),
        *_render_labels_section(counts, statistics_by_batch),
        *_render_agreement_section(statistics_by_batch),
        *(_render_audit_section(counts) if counts["tasks"] else ()),
        *_render_method_section(statistics_by_batch),
        "## " + _("Licence"),
        _("%(licence)s. The source rows may have terms of their own.") % {"licence": LICENCES[export_request.licence]},
    ]
    return "\n\n".join(blocks) + "\n"


def _build_metadata(export_request: ExportRequest, title: str, row_counts: dict[str, int]) -> dict[str, Any]:
    # `datasets` keys its cache on these entries, not on the files. Without the timestamp, it would return the cached
    # rows of an earlier export in a directory of the same name.
    common_fields = {"description": f"MathVet {timezone.now().isoformat()}"}
    configs = [
        {"config_name": name, **common_fields, "data_files": [{"split": "train", "path": f"data/{name}.parquet"}]}
        | ({"default": True} if name == "all" else {})
        for name, row_count in row_counts.items()
        if row_count  # `datasets` cannot open a split without rows
    ]
    return {
        "pretty_name": title[:100],
        "license": export_request.licence,
        "tags": ["math", "mathvet"],
        "configs": configs,
    }


def _render_introduction(
    export_request: ExportRequest, counts: Counter[Any], row_counts: dict[str, int]
) -> Iterator[str]:
    yield _(
        "Math problems, vetted with MathVet and exported on %(date)s. Items: %(items)s. Clean: %(clean)s. "
        "Faulty: %(faulty)s. Dropped: %(dropped)s. With no verdict yet: %(pending)s."
    ) % {
        "date": timezone.localdate().isoformat(),
        **{name: format_number(counts[name]) for name in ("items", "clean", "faulty", "dropped", "pending")},
    }
    if counts["simulated"]:
        yield "> " + _(
            "**Simulated votes: %(simulated)s of %(votes)s.** They are made up, or were cast in a demonstration. "
            "The verdicts and the agreement that rest on them say nothing about the data."
        ) % {"simulated": format_number(counts["simulated"]), "votes": format_number(row_counts["votes"])}
    if export_request.selection is not None:
        yield _("This is a selection of items. Every figure below describes the selection, not the whole batch.")


def _render_configs_section(row_counts: dict[str, int]) -> Iterator[str]:
    descriptions = {
        "all": _("Every item as it was imported, with its verdict, votes, accepted version and source row"),
        "clean": _("Items that were judged correct, or fixed and accepted, in their accepted version"),
        "rejected": _("Items that are faulty and not fixed, or were dropped, with the error type"),
        "votes": _("Every vote, under a pseudonym"),
        "fixes": _("Each accepted fix of a text: the original, the error type and the fixed version"),
        "tasks": _("Harbor tasks in their accepted version, with the original where it differs"),
    }
    yield "## " + _("Configs")
    table_rows = ([f"`{name}`", descriptions[name], format_number(row_count)] for name, row_count in row_counts.items())
    yield _render_table([_("Config"), _("Holds"), _("Rows")], table_rows)
    if row_counts["clean"] and row_counts["fixes"]:
        yield _("In `clean`, `source` is null for a fixed item, as its source row holds the wrong text. `all` has it.")
    if not all(row_counts.values()):
        yield _("A config with no rows is left out, as `datasets` cannot open one.")
    example_config = "clean" if row_counts["clean"] else "all"
    yield f'```python\nfrom datasets import load_dataset\n\nload_dataset(path, "{example_config}", split="train")\n```'


def _render_labels_section(counts: Counter[Any], batches: Iterable[Batch]) -> Iterator[str]:
    yield "## " + _("Labels")
    yield _(
        "Verdicts on the items as they were imported. From votes that agree: %(consensus)s. "
        "From the majority of votes that disagree, accepted in bulk without review of each item: %(majority)s. "
        "From a reviewer's decision: %(decision)s. Taken from the imported file: %(import)s."
    ) % {basis: format_number(counts["basis", basis]) for basis in ("consensus", "majority", "decision", "import")}
    asked_sides = {side for batch in batches for side in list_batch_sides(batch)}
    table_rows = (
        [f"`{side.name}`", f"`{label.code}`", _(label.meaning), format_number(counts[side, label.code])]
        for side in SIDES.values()
        if side in asked_sides
        for label in side.labels
    )
    yield _render_table([_("Side"), _("Label"), _("Meaning"), _("Items")], table_rows)


def _render_agreement_section(statistics_by_batch: dict[Batch, BatchStatistics]) -> Iterator[str]:
    yield "## " + _("Agreement")
    yield _(
        "Fleiss' κ over the blind first-round votes on the items as they were imported, with Gwet's "
        "generalisation to unequal numbers of votes and his variance. A dash means undefined."
    )
    header = [_("View"), _("Items"), "κ", _("Interval (95%)"), _("Observed"), "AC1", "α"]
    for batch, statistics in statistics_by_batch.items():
        yield f"### {_escape_markdown(batch.name)}"
        table_rows = (
            [
                *(f"`{view}`", format_number(agreement.items), _format_decimal(agreement.kappa)),
                f"[{_format_decimal(agreement.ci95[0])}, {_format_decimal(agreement.ci95[1])}]"
                if agreement.ci95
                else EMPTY_PLACEHOLDER,
                *map(_format_decimal, (agreement.observed, agreement.ac1, agreement.alpha)),
            ]
            for view, agreement in compute_agreement_by_view(statistics.patterns).items()
            if VIEWS[view].side in list_batch_sides(batch)
        )
        yield _render_table(header, table_rows) if any(statistics.patterns) else _("These items have no votes.")


def _render_audit_section(counts: Counter[Any]) -> Iterator[str]:
    yield "## " + _("Audit of the verifiers")
    yield _(
        "Tasks: %(tasks)s, of which fixed or repaired: %(changed)s. As exported, sound: %(sound)s; faulty: %(faulty)s; "
        "not tested: %(untested)s; not supported by the sandbox: %(unsupported)s; not audited: %(unaudited)s."
    ) % {
        "tasks": format_number(counts["tasks"]),
        "changed": format_number(counts["changed tasks"]),
        **{state: format_number(counts["audit", state]) for state in Task.State.values},
    }
    if audited_count := sum(counts["audit", state] for state in PROBED_STATES):
        table_rows = (
            [
                f"`{finding}`",
                finding.sentence,
                format_number(counts[finding]),
                format_percent(counts[finding] / audited_count, 1),
            ]
            for finding in Finding
        )
        yield _render_table([_("Finding"), _("Meaning"), _("Tasks"), _("Share")], table_rows)


def _render_method_section(statistics_by_batch: dict[Batch, BatchStatistics]) -> Iterator[str]:
    yield "## " + _("Method")
    yield _(
        "Annotators vote without seeing one another's votes. They judge the question first, and the answer only if "
        "the question is correct. Votes that agree become the verdict, and otherwise a reviewer decides. A fix counts "
        "once a reviewer has accepted it, and the answer to a changed question is judged afresh. The error types are "
        "those of MathDebugger (arXiv 2502.19058). Evidence is the result of re-running an answer's programs and of "
        "checking its final value. The settings are those at the time of the export."
    )
    yield _render_table(
        [
            *(_("Batch"), _("Items"), _("Annotators"), _("Votes per item")),
            *(_("Annotators saw evidence"), _("Own work may be reviewed"), _("Simulated votes")),
        ],
        (
            [
                *(
                    _escape_markdown(batch.name),
                    format_number(statistics.counts["items"]),
                    format_number(len(statistics.annotators)),
                    format_number(batch.raters),
                ),
                *(_("yes") if enabled else _("no") for enabled in (batch.show_evidence, batch.self_review)),
                _("yes") if statistics.counts["simulated"] else _("no"),
            ]
            for batch, statistics in statistics_by_batch.items()
        ),
    )


def _render_table(header: Sequence[str], table_rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *table_rows))


def _format_decimal(value: float | None) -> str:
    return EMPTY_PLACEHOLDER if value is None else f"{value:.3f}"


def _escape_markdown(text: str) -> str:
    """Escape the Markdown metacharacters in `text`."""
    return re.sub(r"[\\`*_\[\]<>|#$&~!]", r"\\\g<0>", text)
