from django.urls import path

from mathvet.jobs import api, views

urlpatterns = [
    path("jobs/<int:job_id>/", views.show_job_progress, name="job"),
    path("jobs/<int:job_id>/cancel/", views.cancel_job, name="job-cancel"),
    path("api/v1/jobs/<int:job_id>/", api.get_job_status, name="api-job"),
    path("api/v1/jobs/<int:job_id>/cancel/", api.cancel_job, name="api-job-cancel"),
]
