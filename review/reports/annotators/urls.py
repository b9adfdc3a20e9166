from django.urls import path

from review.reports.annotators import api, views

urlpatterns = [
    path("batches/<str:name>/annotators/", views.list_annotators, name="annotators"),
    path("batches/<str:name>/annotators/<int:user_id>/", views.show_annotator, name="annotator"),
    path(
        "batches/<str:name>/annotators/<int:user_id>/standing/", views.update_member_status, name="annotator-standing"
    ),
    path("api/v1/batches/<str:name>/annotators/", api.list_annotators, name="api-annotators"),
    path(
        "api/v1/batches/<str:name>/annotators/<int:user_id>/overruled/", api.list_overruled_votes, name="api-overruled"
    ),
]
