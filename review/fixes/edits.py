"""Applies an edit to a draft, keeping the item's text and its task files synchronized."""

import contextlib
from dataclasses import dataclass, field

from django.utils.translation import gettext as _

from mathvet.errors import TooLargeError, UserError
from review.fixes.models import ItemText
from sandbox.bundles import Files, validate_path
from sandbox.bundles.members import Member, read_members
from sandbox.verifiers.repair import RepairError, parse_expected_answer, repair_task, replace_expected_answer

INSTRUCTION_FILE = "instruction.md"
MAX_TEXT_LENGTH = 1_000_000
REPAIR_MODES = ("exact", "equivalent")


@dataclass(frozen=True)
class Edit:
    """Changes to apply to a draft. A field that is None keeps the draft's value."""

    question: str | None = None
    answer: str | None = None
    reference_answer: str | None = None
    note: str | None = None
    expected_answer: str | None = None
    files: dict[str, str | None] = field(default_factory=dict)  # None deletes the file
    repair: str | None = None  # one of REPAIR_MODES: replace the task's verifier with a sound one
    # the digest that the user saw; the edit is rejected if one of `files` has changed since
    task_digest: str | None = None

    @property
    def changes_task(self) -> bool:
        return bool(self.files or self.repair) or self.expected_answer is not None


def apply_text_edit(text: ItemText, edit: Edit) -> ItemText:
    for value in (edit.question, edit.answer, edit.reference_answer, edit.expected_answer, *edit.files.values()):
        if len(value or "") > MAX_TEXT_LENGTH:
            raise TooLargeError(_("A text or a file can have up to %(limit)d characters.") % {"limit": MAX_TEXT_LENGTH})
    return text._replace(
        **{
            field_name: getattr(edit, field_name)
            for field_name in ItemText._fields
            if getattr(edit, field_name) is not None
        }
    )


def apply_task_edit(
    original_text: ItemText, base_files: Files, text: ItemText, files: Files, edit: Edit
) -> tuple[ItemText, Files]:
    """Return the draft's `text` and `files` after `edit`.

    `original_text` and `base_files` are the version that the draft started from.
    """
    new_text, new_files = apply_text_edit(text, edit), _apply_file_changes(files, edit.files)
    if edit.repair:
        if edit.repair not in REPAIR_MODES:
            raise UserError(_("The repair must be one of: %(repairs)s.") % {"repairs": ", ".join(REPAIR_MODES)})
        new_files = repair_task(new_files, equivalent=edit.repair == "equivalent")

    is_synchronized = INSTRUCTION_FILE in edit.files and new_text.question.encode() in new_files[INSTRUCTION_FILE]
    if new_text.question != text.question:
        instruction, base_instruction = new_files.get(INSTRUCTION_FILE, b""), base_files.get(INSTRUCTION_FILE, b"")
        # A partly typed question may be blank or occur twice, so locate it by its position in the base instruction.
        if _replace_question(base_instruction, original_text.question, text.question) == instruction:
            new_instruction = _replace_question(base_instruction, original_text.question, new_text.question)
        else:
            new_instruction = _replace_question(instruction, text.question, new_text.question)
        if new_instruction is not None and not is_synchronized:
            new_files[INSTRUCTION_FILE] = new_instruction
    elif files.get(INSTRUCTION_FILE) == text.question.encode():
        new_text = new_text._replace(question=new_files[INSTRUCTION_FILE].decode(errors="replace"))

    if edit.expected_answer is not None:
        new_files = _set_expected_answer(new_files, edit.expected_answer)
    elif new_text.reference_answer != text.reference_answer and new_text.reference_answer.strip():
        # A custom verifier must be edited by hand: the page warns that it differs from the reference answer.
        with contextlib.suppress(RepairError):
            generated_files = _set_expected_answer(new_files, new_text.reference_answer)
            # Files that this edit wrote by hand take precedence over generated ones.
            new_files = generated_files | {name: new_files[name] for name in edit.files.keys() & new_files.keys()}
    expected = parse_expected_answer(new_files)
    if expected and expected.strip() and edit.reference_answer is None and expected != parse_expected_answer(files):
        new_text = new_text._replace(reference_answer=expected)
    return new_text, new_files


def _replace_question(instruction: bytes, question: str, new_question: str) -> bytes | None:
    """Return `instruction` with `question` replaced by `new_question`, or None unless it occurs exactly once."""
    encoded_question = question.encode()
    if instruction == encoded_question or (encoded_question.strip() and instruction.count(encoded_question) == 1):
        return instruction.replace(encoded_question, new_question.encode(), 1)
    return None


def _set_expected_answer(files: Files, answer: str) -> Files:
    return files if parse_expected_answer(files) == answer else replace_expected_answer(files, answer)


def _apply_file_changes(files: Files, changes: dict[str, str | None]) -> Files:
    new_files = dict(files)
    for raw_name, text in changes.items():
        if not (name := validate_path(raw_name)):
            raise UserError(_("Give the file a name, such as tests/test.sh."))
        if text is None and name == INSTRUCTION_FILE:
            raise UserError(_("A task needs its instruction.md."))
        if text is None:
            new_files.pop(name, None)
        else:
            new_files[name] = text.encode(errors="surrogateescape")
    return read_members(Member(name, "file", len(data), data.__bytes__) for name, data in new_files.items())


def get_file_changes(base_files: Files, files: Files) -> dict[str, str | None]:
    return {
        name: files[name].decode(errors="surrogateescape") if name in files else None
        for name in sorted(base_files.keys() | files.keys())
        if base_files.get(name) != files.get(name)
    }
