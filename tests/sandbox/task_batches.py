from sandbox.bundles import pack_bundle
from sandbox.verifiers.repair import parse_expected_answer
from sandbox.verifiers.tasks.actions import add_tasks
from tests.factories import make_batch


def make_task_batch(tasks, name="tasks", **settings):
    """Create a batch from `tasks`, a dict of path to files, as an import would. Return (batch, list of tasks)."""
    rows = [
        {"question": files["instruction.md"].decode(), "reference_answer": parse_expected_answer(files)}
        for files in tasks.values()
    ]
    batch = make_batch(rows, name, **settings)
    items = batch.items.order_by("row")
    return batch, add_tasks([(item, path, pack_bundle(tasks[path])) for item, path in zip(items, tasks, strict=True)])
