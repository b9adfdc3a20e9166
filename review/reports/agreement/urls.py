from django.urls import path

from review.reports.agreement import api

urlpatterns = [path("api/v1/batches/<str:name>/agreement/", api.get_agreement, name="api-agreement")]
