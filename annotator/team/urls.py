from django.urls import path

from annotator.team import api

urlpatterns = [
    path("api/v1/items/<int:item_id>/gold/", api.set_gold, name="api-gold"),
    path("api/v1/batches/<str:name>/annotators/<int:user_id>/pause/", api.set_paused, name="api-pause"),
    path("api/v1/batches/<str:name>/annotators/<int:user_id>/set-aside/", api.set_votes_aside, name="api-set-aside"),
]
