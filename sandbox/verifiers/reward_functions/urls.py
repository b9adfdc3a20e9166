from django.urls import path

from sandbox.verifiers.reward_functions import api, views

urlpatterns = [
    path("batches/<str:name>/reward/", views.show_reward_page, name="reward"),
    path("api/v1/batches/<str:name>/reward/", api.get_reward_report, name="api-reward"),
    path("api/v1/batches/<str:name>/reward/audit/", api.start_reward_audit, name="api-reward-audit"),
]
