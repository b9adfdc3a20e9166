from django.urls import path

from annotator.batch_settings import api, views

urlpatterns = [
    path("batches/<str:name>/settings/", views.edit_settings, name="batch-settings"),
    path("batches/<str:name>/delete/", views.delete_batch, name="batch-delete"),
    path("api/v1/batches/", api.list_batches, name="api-batches"),
    path("api/v1/batches/<str:name>/progress/", api.get_progress, name="api-batch-progress"),
    path("api/v1/batches/<str:name>/settings/", api.update_settings, name="api-batch-settings"),
    path("api/v1/batches/<str:name>/delete/", api.delete_batch, name="api-batch-delete"),
]
