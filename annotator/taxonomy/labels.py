"""One judgement of an item, with a field for each side and each detail in the table."""

from collections import namedtuple
from collections.abc import Collection, Iterable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Self

from annotator.taxonomy.schema import CORRECT, Fault, Side
from annotator.taxonomy.sides import SIDES
from mathvet.errors import UserError
from mathvet.translation import gettext as _

PRIMARY_SIDE = next(iter(SIDES.values()))  # every judgement has a label for it
DETAILS = {detail.name: detail for side in SIDES.values() for detail in side.details}
SIDES_BY_DETAIL = {detail.name: side for side in SIDES.values() for detail in side.details}
FAULTS = {fault.name: fault for side in SIDES.values() for fault in (Fault(side, code) for code in side.error_codes)}

# A side's details follow it, so a new side appends fields and moves none.
COLUMNS_BY_FIELD = {
    field: column
    for side in SIDES.values()
    for field, column in [(side.name, side.column), *((detail.name, detail.name) for detail in side.details)]
}
LABEL_COLUMNS = tuple(COLUMNS_BY_FIELD.values())  # in the order of the fields of Labels
SIDE_COLUMNS = tuple(side.column for side in SIDES.values())  # in the order of `Labels.codes`

if TYPE_CHECKING:

    class _LabelFields(tuple[Any, ...]):
        """The interface of a named tuple, whose fields a type checker cannot read from the table."""

        _fields: ClassVar[tuple[str, ...]]

        def __new__(cls, *values: Any, **fields: Any) -> Self: ...
        def __getattr__(self, name: str) -> Any: ...
        @classmethod
        def _make(cls, values: Iterable[Any]) -> Self: ...
        def _replace(self, **fields: Any) -> Self: ...
        def _asdict(self) -> dict[str, Any]: ...

else:
    _LabelFields = namedtuple("_LabelFields", COLUMNS_BY_FIELD, defaults=[None] * len(COLUMNS_BY_FIELD))

_get_codes = attrgetter(*SIDES)


class Labels(_LabelFields):
    """The labels and details of a vote, a decision or a verdict. `Labels()` is the absence of a judgement."""

    __slots__ = ()

    @classmethod
    def from_codes(cls, codes: Iterable[str | None]) -> Self:
        """Build labels without details from the values of SIDE_COLUMNS."""
        return cls(**dict(zip(SIDES, codes, strict=True)))

    def to_columns(self) -> dict[str, Any]:
        return dict(zip(LABEL_COLUMNS, self, strict=True))

    def get_code(self, side: Side) -> str | None:
        return getattr(self, side.name)

    @property
    def codes(self) -> tuple[str | None, ...]:
        """The label of each side, without the details."""
        return _get_codes(self)

    @property
    def is_judged(self) -> bool:
        return self.get_code(PRIMARY_SIDE) is not None

    @property
    def faults(self) -> list[Fault]:
        """The error labels. Sides that do not depend on each other can be faulty together."""
        pairs = zip(SIDES.values(), self.codes, strict=True)
        return [Fault(side, code) for side, code in pairs if code is not None and code != CORRECT]

    @property
    def error(self) -> Fault | None:
        """The first of `faults`, or None."""
        return next(iter(self.faults), None)

    def restrict_to_sides(self, sides: Collection[Side]) -> Self:
        """Return these labels without the labels and details of any side that is not in `sides`."""
        other_sides = (side for side in SIDES.values() if side not in sides)
        names = [name for side in other_sides for name in (side.name, *(detail.name for detail in side.details))]
        return self._replace(**dict.fromkeys(names))

    def meets_prerequisite(self, side: Side) -> bool:
        return side.prerequisite is None or self.get_code(side.prerequisite) == CORRECT

    def find_differing_side(self, other: Labels) -> Side | None:
        """Return the first side on which `other` has another label, or None. Details are ignored, and so is a side
        other than PRIMARY_SIDE that only one of the two judged.
        """
        for side, code, other_code in zip(SIDES.values(), self.codes, other.codes, strict=True):
            if code != other_code and (side is PRIMARY_SIDE or None not in (code, other_code)):
                return side
        return None


def build_correct_labels(sides: Iterable[Side]) -> Labels:
    return Labels(**{side.name: CORRECT for side in sides})


def validate_labels(labels: Labels, sides: Collection[Side], *, step_count: int, require_step: bool = False) -> None:
    """Raise UserError if `labels` is invalid for an item that is judged on `sides` and has `step_count` steps."""
    for side in SIDES.values():
        code = labels.get_code(side)
        if side in sides and labels.meets_prerequisite(side):
            if code not in side.labels_by_code:
                raise UserError(_(side.texts.missing_label) % ", ".join(side.codes))
        elif code is not None:
            raise UserError(_(side.texts.not_applicable))
        for detail in side.details:
            value = getattr(labels, detail.name)
            if code in (None, CORRECT):
                if value is not None:
                    raise UserError(_(side.texts.unexpected_details))
            elif detail.name == "wrong_step":
                _validate_wrong_step(value, step_count, require_step=require_step)


def _validate_wrong_step(wrong_step: int | None, step_count: int, *, require_step: bool) -> None:
    if wrong_step is None:
        if require_step:
            raise UserError(_("This batch needs the first wrong step of a wrong answer."))
    elif not 1 <= wrong_step <= step_count:
        raise UserError(_("The first wrong step must be from 1 to %(steps)d.") % {"steps": step_count})
