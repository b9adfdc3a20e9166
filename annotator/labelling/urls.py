from django.urls import path

from annotator.labelling import api, views

urlpatterns = [
    path("api/v1/items/<int:item_id>/vote/", api.submit_vote, name="api-vote"),
    path("api/v1/items/<int:item_id>/skip/", api.submit_skip, name="api-skip"),
    path("api/v1/batches/<str:name>/next/", api.lease_next_item, name="api-next"),
    path("items/<int:item_id>/vote/", views.edit_vote, name="vote"),
    path("items/<int:item_id>/skip/", views.submit_skip, name="skip"),
    path("batches/<str:name>/label/", views.show_next_item, name="label"),
    path("batches/<str:name>/label/back/", views.show_previous_item, name="label-back"),
    path("batches/<str:name>/label/progress/", views.show_progress, name="label-progress"),
]
