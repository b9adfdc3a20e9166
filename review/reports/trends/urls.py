from django.urls import path

from review.reports.trends import api, views

urlpatterns = [
    path("trends/", views.show_trends, name="trends"),
    path("api/v1/trends/", api.list_trends, name="api-trends"),
    path("api/v1/batches/<str:name>/split/", api.get_batch_split, name="api-split"),
]
