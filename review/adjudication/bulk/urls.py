from django.urls import path

from review.adjudication.bulk import api, views

urlpatterns = [
    path("batches/<str:name>/items/send-to-review/", views.send_selection_to_review, name="bulk-review"),
    path("batches/<str:name>/items/accept-majority/", views.accept_majority, name="bulk-majority"),
    path("batches/<str:name>/bulk-actions/", views.show_undo_panel, name="bulk-actions"),
    path("batches/<str:name>/bulk-actions/<int:bulk_action_id>/undo/", views.undo_bulk_action, name="bulk-undo"),
    path("api/v1/batches/<str:name>/review/", api.send_items_to_review, name="api-to-review"),
    path("api/v1/batches/<str:name>/review/majority/", api.accept_majority, name="api-majority"),
    path("api/v1/batches/<str:name>/bulk-actions/", api.list_bulk_actions, name="api-bulk-actions"),
    path(
        "api/v1/batches/<str:name>/bulk-actions/<int:bulk_action_id>/undo/", api.undo_bulk_action, name="api-bulk-undo"
    ),
]
