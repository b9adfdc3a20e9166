from django.urls import path

from review.llm.scoring import api, views

urlpatterns = [
    path("batches/<str:name>/models/", views.show_leaderboard, name="leaderboard"),
    path("batches/<str:name>/models/upload/", views.upload_predictions, name="predictions-upload"),
    path("batches/<str:name>/models/preview/", views.preview_predictions, name="predictions-preview"),
    path("batches/<str:name>/models/disputed/", views.send_disputed_to_review, name="review-disputed"),
    path("batches/<str:name>/models/<int:run_id>/", views.show_run, name="model-run"),
    path("batches/<str:name>/models/<int:run_id>/delete/", views.delete_run, name="model-run-delete"),
    path("items/<int:item_id>/predictions/", views.show_item_panel, name="item-predictions"),
    path("api/v1/batches/<str:name>/predictions/", api.upload_predictions, name="api-predictions"),
    path("api/v1/batches/<str:name>/predictions/preview/", api.preview_predictions, name="api-predictions-preview"),
    path("api/v1/batches/<str:name>/predictions/<int:run_id>/", api.delete_run, name="api-predictions-delete"),
    path("api/v1/batches/<str:name>/leaderboard/", api.get_leaderboard, name="api-leaderboard"),
    path("api/v1/batches/<str:name>/leaderboard/disputed/", api.send_disputed_to_review, name="api-review-disputed"),
]
