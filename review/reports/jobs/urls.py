from django.urls import path

from review.reports.jobs import views

urlpatterns = [
    path("jobs/", views.show_job_list, name="jobs"),
]
