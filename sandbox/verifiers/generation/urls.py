from django.urls import path

from sandbox.verifiers.generation import api, views

urlpatterns = [
    path("batches/<str:name>/tasks/generate/", views.show_generation_panel, name="generate-tasks"),
    path("api/v1/batches/<str:name>/tasks/generate/", api.generate_tasks, name="api-generate-tasks"),
]
