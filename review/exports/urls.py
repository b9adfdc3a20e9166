from django.urls import path

from review.exports import api, views

urlpatterns = [
    path("batches/<str:name>/exports/", views.show_exports, name="exports"),
    path("exports/<int:export_id>/", views.show_export_card, name="export"),
    path("exports/<int:export_id>/download/", views.download_export_file, name="export-download"),
    path("exports/<int:export_id>/delete/", views.remove_export, name="export-delete"),
    path("exports/<int:export_id>/push/", views.push_export_to_hub, name="export-push"),
    path("api/v1/exports/", api.create_export, name="api-export-start"),
    path("api/v1/batches/<str:name>/exports/", api.list_batch_exports, name="api-exports"),
    path("api/v1/exports/<int:export_id>/", api.get_or_delete_export, name="api-export"),
    path("api/v1/exports/<int:export_id>/download/", api.download_export_file, name="api-export-download"),
    path("api/v1/exports/<int:export_id>/push/", api.push_export_to_hub, name="api-export-push"),
]
