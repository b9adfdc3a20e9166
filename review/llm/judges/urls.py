from django.urls import path

from review.llm.judges import api, views

urlpatterns = [
    path("batches/<str:name>/models/judge/<str:task>/", views.show_judge_panel, name="judge-panel"),
    path("batches/<str:name>/models/<int:run_id>/resume/", views.resume_judge_run, name="judge-resume"),
    path("api/v1/batches/<str:name>/judge/", api.create_judge_run, name="api-judge"),
]
