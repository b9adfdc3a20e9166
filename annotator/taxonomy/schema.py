"""The types of the rows in the table of sides. Texts are untranslated: pass them to `gettext` where they are shown."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from mathvet.translation import gettext as _

CORRECT = "correct"
ERROR = "error"  # the category of every label but CORRECT in a detection view
OTHER = "other"  # a model's prediction that could not be parsed

Granularity = Literal["label", "detection", "type"]


@dataclass(frozen=True, kw_only=True)
class Label:
    code: str  # permanent: stored in the side's column
    symbol: str  # permanent: its character in `Item.pattern`, unique over all sides
    key: str  # its keyboard shortcut
    name: str
    meaning: str
    example: str
    aliases: tuple[str, ...] = ()  # other spellings, in imported files and in models' replies


@dataclass(frozen=True, kw_only=True)
class Detail:
    """A value that may accompany an error label."""

    name: str  # permanent: its column, and its field in forms, the API, exports and history entries
    value_type: type[int | bool | str]
    column_aliases: tuple[str, ...] = ()  # other names of its column in imported files
    help_text: str = ""  # for the API reference


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """How models are asked about a view, and how their predictions are stored."""

    instruction: str  # the start of the default judge prompt; "one of these faults:" follows it
    symbols: Mapping[str, str]  # permanent: the character in `Run.marks` for each category and for OTHER


@dataclass(frozen=True, kw_only=True)
class View:
    """A grouping of a side's labels for which κ is computed. With `scoring`, models are scored on it too."""

    granularity: Granularity
    title: str
    scoring: Scoring | None = None


@dataclass(frozen=True, kw_only=True)
class Setting:
    """The boolean column of Batch that turns a side on."""

    name: str
    title: str
    # A new batch asks for the side if its first items have the side's text and none has one of these text fields,
    # or if it is imported with labels for the side.
    default_unless: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Texts:
    title: str
    noun: str  # the side as a choice in a form
    error_title: str  # with the placeholder %(error)s
    confusion_title: str
    guideline: str  # when to judge the side
    missing_label: str  # with %s for the label codes
    unknown_label: str  # with %(label)s and %(labels)s
    unchanged_by_fix: str
    blanked_by_fix: str
    # Required for a side with a `prerequisite`, a `presence_column` or a `setting`:
    not_applicable: str = ""
    missing_text: str = ""  # an imported row faults a text that it lacks
    missing_column: str = ""  # a file of votes has no column for the side
    # Required for a side with `details`:
    unexpected_details: str = ""


@dataclass(frozen=True, kw_only=True, eq=False)
class Side:
    """One text of an item that gets a label of its own."""

    name: str  # permanent: its field in forms, the API, exported votes and history entries
    column: str  # permanent: its label's column in items, votes, decisions, exports and filters
    text_field: str  # the field of Content that is judged, and that a fix must change
    labels: tuple[Label, ...]
    views: tuple[View, ...]
    texts: Texts
    prompt_heading: str  # the heading of its text in a prompt
    prompt_tag: str  # the element in which a model writes its corrected text

    # A side applies if the batch has `setting` on, the item has `presence_column` set, and `prerequisite` is CORRECT.
    setting: Setting | None = None
    presence_column: str | None = None  # permanent: the boolean column of Item that says if it has the text
    prerequisite: Side | None = None

    details: tuple[Detail, ...] = ()
    details_template: str | None = None  # the inputs for `details` on the labelling and review pages
    column_aliases: tuple[str, ...] = ()  # other names of `column` in imported files
    determines_reference: bool = False  # if so, a suggested fix of its text comes with a new reference answer

    def __str__(self) -> str:
        return self.name

    @cached_property
    def labels_by_code(self) -> dict[str, Label]:
        return {label.code: label for label in self.labels}

    @cached_property
    def codes(self) -> list[str]:
        return list(self.labels_by_code)

    @cached_property
    def error_codes(self) -> list[str]:
        return [code for code in self.codes if code != CORRECT]

    @cached_property
    def chain(self) -> tuple[Side, ...]:
        """Its prerequisites, outermost first, and then the side itself. Their texts are needed to judge it."""
        return (*self.prerequisite.chain, self) if self.prerequisite else (self,)

    def get_label_name(self, code: str | None) -> str:
        """Return the translated name of the label `code`, or "" if `code` is None."""
        return _(self.labels_by_code[code].name) if code else ""


class Fault(NamedTuple):
    """An error label with its side. Two sides can have the same `code`."""

    side: Side
    code: str

    @property
    def name(self) -> str:
        """The identifier in URLs and the API: SIDE.CODE."""
        return f"{self.side.name}.{self.code}"

    @property
    def title(self) -> str:
        return _(self.side.texts.error_title) % {"error": self.side.get_label_name(self.code)}
