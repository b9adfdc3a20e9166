from django.urls import path

from review.reports.overview import api, views

urlpatterns = [
    path("batches/<str:name>/", views.show_overview, name="batch"),
    path("batches/<str:name>/jobs/", views.poll_jobs, name="batch-jobs"),
    path("api/v1/batches/<str:name>/overview/", api.get_overview, name="api-overview"),
]
