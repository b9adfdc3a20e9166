"""Lists every named URL route, so that a new page is tested and benchmarked automatically."""

from typing import Any, NamedTuple

from django.urls import get_resolver, reverse

from annotator.models import Import, Item
from mathvet.models import Invitation, Job
from review.models import Export, Provider


class Route(NamedTuple):
    name: str
    parameters: tuple[str, ...]

    def build_path(self, arguments: dict[str, Any]) -> str:
        return reverse(self.name, kwargs={name: arguments[name] for name in self.parameters})


def list_routes() -> list[Route]:
    """Return all named routes except those of Django's admin, which has its own namespace."""
    resolver: Any = get_resolver()
    names = sorted(name for name in resolver.reverse_dict if isinstance(name, str))
    return [Route(name, tuple(resolver.reverse_dict[name][0][0][1])) for name in names]


def build_url_arguments(item: Item) -> dict[str, Any]:
    """Return a value for every URL parameter, taken from `item` and the latest objects in its batch."""
    batch = item.batch
    querysets: dict[str, Any] = {
        "job_id": Job.objects.filter(batch_id=batch.pk),
        "import_id": Import.objects.filter(batch=batch),
        "export_id": Export.objects.filter(batches=batch),
        "run_id": batch.model_runs.all(),
        "endpoint_id": Provider.objects.all(),
        "invitation_id": Invitation.objects.all(),
    }
    return {
        "name": batch.name,
        "item_id": item.pk,
        "user_id": batch.votes.earliest("pk").annotator_id,
        "secret": "not-a-secret",
        "task": "answer_detection",
        "token_id": 0,
        "bulk_action_id": 0,
        "fix_id": (item.fixes.last() or batch.fixes.latest("pk")).pk,
        **{name: queryset.latest("pk").pk for name, queryset in querysets.items()},
    }
