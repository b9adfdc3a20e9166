from django.urls import path

from annotator.importing import api, views

urlpatterns = [
    path("imports/new/", views.import_new_batch, name="import-new"),
    path("imports/<int:import_id>/", views.show_import, name="import"),
    path("imports/<int:import_id>/discard/", views.discard_import, name="import-discard"),
    path("imports/<int:import_id>/undo/", views.undo_import, name="import-undo"),
    path("imports/<int:import_id>/correct/", views.correct_import, name="import-correct"),
    path("imports/<int:import_id>/rows/", views.download_row_records, name="import-rows"),
    path("items/<int:item_id>/origin/", views.show_item_origin, name="item-origin"),
    path("imports/<int:import_id>/rejected/", views.download_rejected_rows, name="import-rejected"),
    path("batches/<str:name>/import/", views.add_file, name="import-more"),
    path("batches/<str:name>/import/votes/", views.add_votes, name="import-votes"),
    path("api/v1/batches/<str:name>/import/", api.import_items, name="api-import"),
    path("api/v1/batches/<str:name>/import/preview/", api.preview_items, name="api-import-preview"),
    path("api/v1/batches/<str:name>/import/votes/", api.import_votes, name="api-import-votes"),
    path("api/v1/batches/<str:name>/import/votes/preview/", api.preview_votes, name="api-import-votes-preview"),
    path("api/v1/imports/<int:import_id>/undo/", api.undo_import, name="api-import-undo"),
    path("api/v1/imports/<int:import_id>/rows/", api.download_row_records, name="api-import-rows"),
    path("api/v1/items/<int:item_id>/origin/", api.get_item_origin, name="api-item-origin"),
    path("api/v1/batches/<str:name>/imports/", api.list_imports, name="api-imports"),
    path("api/v1/imports/<int:import_id>/rejected/", api.download_rejected_rows, name="api-import-rejected"),
]
