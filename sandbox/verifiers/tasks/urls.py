from django.urls import path

from sandbox.verifiers.tasks import api, views

urlpatterns = [
    path("items/<int:item_id>/task/", views.show_task, name="task"),
    path("items/<int:item_id>/task/panel/", views.show_item_panel, name="item-task"),
    path("items/<int:item_id>/task/bundle/", views.download_bundle, name="task-bundle"),
    path("items/<int:item_id>/task/runs/", views.run_verifier, name="task-run"),
    path("items/<int:item_id>/task/runs/<int:job_id>/", views.show_run_result, name="task-run-result"),
    path("api/v1/items/<int:item_id>/task/", api.get_task_detail, name="api-task"),
    path("api/v1/items/<int:item_id>/task/bundle/", api.download_bundle, name="api-task-bundle"),
    path("api/v1/items/<int:item_id>/task/runs/", api.run_verifier, name="api-task-run"),
]
