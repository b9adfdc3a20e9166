"""Author actions on a fix: draft, edit, propose and discard. Each user has a separate fix per item."""

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotator.items import lifecycle
from annotator.items.models import Item
from annotator.labelling.submission import validate_note
from annotator.labelling.visibility import Access, reveal_labels
from annotator.taxonomy import list_item_sides
from mathvet.accounts.models import User
from mathvet.errors import ConflictError, ForbiddenError, UserError
from mathvet.revisions import Revision, RevisionConflictError
from review.fixes.access import authorize_fixing
from review.fixes.answers import describe_answer_mismatch
from review.fixes.checks import start_checks
from review.fixes.edits import Edit, apply_task_edit, apply_text_edit, get_file_changes
from review.fixes.models import Fix, ItemText
from review.fixes.transitions import check_fix_revision, lock_fix, transition_fix
from review.fixes.versions import get_current_version
from sandbox.verifiers.tasks.actions import get_item_task
from sandbox.verifiers.tasks.models import Bundle, Task


@transaction.atomic
def start_fix(item: Item, user: User) -> Fix:
    """Return the active fix of `user` on `item`, creating a draft if there is none."""
    _prepare_item(item, user)
    fix = get_active_fix(item, user) or Fix.objects.create(item=item, batch=item.batch, author=user)
    fix.item, fix.batch = item, item.batch
    return fix


def get_active_fix(item: Item, user: User) -> Fix | None:
    return item.fixes.filter(author=user, state__in=Fix.ACTIVE_STATES, drops=False).order_by("updated_at").last()


@transaction.atomic
def edit_fix(
    fix: Fix, user: User, edit: Edit, *, revision: int | None = None, save_id: str = "", allow_stale: bool = False
) -> Fix:
    """Apply `edit` to `fix`. A change makes `user` the author of a model's draft, and returns a proposal to DRAFT.

    With `allow_stale`, a STALE fix stores `edit` too and stays STALE, so that `resume_fix` copies the latest input.
    """
    fix = lock_fix(fix, revision, (*Fix.ACTIVE_STATES, Fix.State.STALE) if allow_stale else Fix.ACTIVE_STATES)
    check_fix_editable(fix, user)
    if _apply_edit(fix, edit):
        fix.author, fix.last_save_id = user, save_id
        fix.save()
        if fix.state == Fix.State.PROPOSED:
            transition_fix(fix, Fix.State.DRAFT, user, gettext_noop("Took a fix out of review to edit it"))
    return fix


@transaction.atomic
def create_model_draft(item: Item, model_name: str, edit: Edit) -> Fix:
    """Create a draft with no author. Pass it to `start_checks` and `propose_fix` like any other draft."""
    lifecycle.check_current(lifecycle.lock_row(item))
    fix = Fix(item=item, batch=item.batch, model_name=model_name[:200])
    _apply_edit(fix, edit)
    fix.save()
    return fix


def _apply_edit(fix: Fix, edit: Edit) -> bool:
    """Apply `edit` to `fix` without saving. Return whether anything changed."""
    task, text = get_item_task(fix.item), fix.fixed_text
    if task is None and edit.changes_task:
        raise UserError(_("This item has no task."))
    previous_state = (text, fix.file_changes, fix.note)
    if task:
        _check_edited_files_current(fix, task, edit)
        base_bundle = fix.base_bundle or task.current
        text, files = apply_task_edit(
            fix.original_text, base_bundle.files, text, fix.files if fix.changes_task else base_bundle.files, edit
        )
        if (changes := get_file_changes(base_bundle.files, files)) != fix.file_changes:
            fix.base_bundle, fix.file_changes, fix.bundle = base_bundle if changes else None, changes, None
            fix.files = files if changes else {}
    else:
        text = apply_text_edit(text, edit)
    for field_name, old_value, new_value in zip(ItemText._fields, fix.original_text, text, strict=True):
        setattr(fix, field_name, None if new_value == old_value else new_value)
    if edit.note is not None:
        fix.note = validate_note(edit.note)
    if previous_state == (text, fix.file_changes, fix.note):
        return False
    fix.revision, fix.updated_at = fix.revision + 1, timezone.now()
    return True


def _check_edited_files_current(fix: Fix, task: Task, edit: Edit) -> None:
    """Raise RevisionConflictError if a file in `edit` differs between `edit.task_digest` and the current bundle."""
    if not edit.files or edit.task_digest in (None, task.current_id):
        return
    seen_bundle = Bundle.objects.filter(pk=edit.task_digest).first()
    seen_files = seen_bundle.files if seen_bundle else {}
    if paths := [path for path in edit.files if seen_files.get(path) != task.current.files.get(path)]:
        message = _("Another fix has changed %(paths)s since you opened this task. Open it in a new tab to see that.")
        raise RevisionConflictError(message % {"paths": ", ".join(paths)}, revision=fix.revision)


@transaction.atomic
def propose_fix(fix: Fix, user: User | None, *, revision: int | None = None) -> Fix:
    """Submit `fix` for review and start its checks. `user` is None when a job proposes a model's draft."""
    fix = lock_fix(fix, revision)
    _check_author(fix, user)
    if fix.state != Fix.State.PROPOSED:
        check_addresses_verdict(fix)
        transition_fix(fix, Fix.State.PROPOSED, user, gettext_noop("Proposed a fix"), fix.note)
        start_checks(fix, user)
    return fix


def check_addresses_verdict(fix: Fix) -> None:
    """Raise UserError if `fix` is empty, or changes text without changing the side that the verdict marks as faulty.

    The new text supersedes the verdict, so it must at least modify that side. It must also agree with its task.
    """
    if fix.is_empty:
        raise UserError(_("Nothing is changed yet. Edit the item, or drop it."))
    if mismatch := describe_answer_mismatch(fix):
        raise UserError(mismatch)
    if not fix.changed_fields:
        return
    before, after = fix.original_text._asdict(), fix.fixed_text._asdict()
    for side in list_item_sides(fix.item.batch, fix.item):
        if _is_blank(after[side.text_field]):
            raise UserError(_(side.texts.blanked_by_fix))
    for fault in fix.item.labels.faults:
        if all(before[side.text_field].split() == after[side.text_field].split() for side in fault.side.chain):
            raise UserError(_(fault.side.texts.unchanged_by_fix))


def _is_blank(text: str) -> bool:
    """Return whether `text` holds only whitespace, control and zero-width characters."""
    return not any(character.isprintable() and not character.isspace() for character in text)


@transaction.atomic
def propose_drop(item: Item, user: User, reason: str) -> Fix:
    _prepare_item(item, user)
    if not validate_note(reason).strip():
        raise UserError(_("Say why this item should be dropped."))
    existing_fix = item.fixes.filter(author=user, state__in=Fix.ACTIVE_STATES, drops=True).first()
    fix = existing_fix or Fix(batch=item.batch, author=user, drops=True)
    fix.item, fix.note, fix.revision = item, reason, fix.revision + 1
    fix.save()
    transition_fix(fix, Fix.State.PROPOSED, user, gettext_noop("Proposed to drop an item"), reason)
    return fix


@transaction.atomic
def discard_fix(fix: Fix, user: User, *, revision: int | None = None) -> Fix:
    """Discard `fix` as its author or as a reviewer. It stays in the item's history."""
    fix = lock_fix(fix, revision)
    if fix.author != user and not user.is_reviewer:
        raise ForbiddenError(_("This fix is someone else's."))
    transition_fix(fix, Fix.State.DISCARDED, user, gettext_noop("Discarded a fix"))
    return fix


@transaction.atomic
def resume_fix(source_fix: Fix, user: User, *, revision: Revision | None = None) -> Fix:
    """Copy the changes of `source_fix` to the draft of `user` on the item's current version, and return that draft.

    If `user` already has changes there, return that fix unmodified. `user` forfeits their vote on the version.
    """
    current_item = get_current_version(source_fix.item)
    if source_fix.author == user:  # the fix selects the version, so `user` cannot probe for a verdict
        reveal_labels(user, [lifecycle.lock_row(current_item)], Access.ASSIGN)
    fix = start_fix(current_item, user)
    check_fix_revision(source_fix, revision)
    if not fix.is_empty:
        return fix
    changes = get_file_changes(source_fix.base_bundle.files, source_fix.files) if source_fix.base_bundle else {}
    note = None if source_fix.drops or fix.note else source_fix.note
    _apply_edit(fix, Edit(source_fix.question, source_fix.answer, source_fix.reference_answer, note, files=changes))
    fix.model_name, fix.last_save_id = source_fix.model_name, ""
    fix.save()
    return fix


def _prepare_item(item: Item, user: User) -> None:
    locked_item = lifecycle.lock_row(item)
    authorize_fixing(user, item)
    lifecycle.check_current(locked_item)


def check_fix_editable(fix: Fix, user: User) -> None:
    _check_author(fix, user)
    if fix.drops:
        raise ConflictError(_("A proposal to drop an item cannot be edited. Discard it, and start a fix."))


def _check_author(fix: Fix, user: User | None) -> None:
    if fix.author_id and fix.author != user:
        raise ForbiddenError(_("This fix is someone else's. Comment on it, or start your own from it."))
