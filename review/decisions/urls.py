from django.urls import path

from review.decisions import api, views

urlpatterns = [
    path("items/<int:item_id>/reopen/", views.reopen_item, name="reopen"),
    path("items/<int:item_id>/decision-note/", views.show_decision_note, name="decision-note"),
    path("api/v1/items/<int:item_id>/decision/", api.submit_decision, name="api-decision"),
    path("api/v1/items/<int:item_id>/unresolved/", api.mark_unresolved, name="api-unresolved"),
    path("api/v1/items/<int:item_id>/reopen/", api.reopen_item, name="api-reopen"),
]
