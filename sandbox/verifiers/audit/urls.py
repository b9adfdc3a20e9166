from django.urls import path

from sandbox.verifiers.audit import api, views

urlpatterns = [
    path("batches/<str:name>/audit/", views.show_report, name="audit"),
    path("batches/<str:name>/audit/panel/", views.show_batch_panel, name="audit-panel"),
    path("batches/<str:name>/audit/start/", views.start_batch_audit, name="audit-start"),
    path("api/v1/batches/<str:name>/audit/", api.get_or_start_audit, name="api-audit"),
    path("api/v1/batches/<str:name>/tasks/", api.list_tasks, name="api-tasks"),
]
