"""The agreement views that a model is scored on. Users call them tasks."""

from collections.abc import Mapping

from annotator.taxonomy import OTHER
from mathvet.errors import UserError
from mathvet.translation import gettext as _
from review.reports.agreement.six_views import VIEWS, AgreementView

SCORING_VIEWS = {name: view for name, view in VIEWS.items() if view.scoring}


def get_scoring_view(name: str) -> AgreementView:
    if name not in SCORING_VIEWS:
        raise UserError(_("The task must be one of: %(tasks)s.") % {"tasks": ", ".join(SCORING_VIEWS)})
    return SCORING_VIEWS[name]


def list_outcomes(task: AgreementView) -> list[str]:
    """Return every possible prediction for `task`: its categories and OTHER."""
    return [*task.categories, OTHER]


def get_prediction_symbols(task: AgreementView) -> Mapping[str, str]:
    """Return the character that stores each outcome of `task` in `Run.marks`."""
    assert task.scoring
    return task.scoring.symbols
