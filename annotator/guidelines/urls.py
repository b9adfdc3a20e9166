from django.urls import path

from annotator.guidelines import api, views

urlpatterns = [
    path("batches/<str:name>/guidelines/", views.show_guidelines, name="guidelines"),
    path("batches/<str:name>/guidelines/panel/", views.show_guidelines_panel, name="guidelines-panel"),
    path("batches/<str:name>/guidelines/write/", views.update_guidelines, name="guidelines-write"),
    path("items/<int:item_id>/precedent/", views.update_precedent, name="precedent"),
    path("api/v1/batches/<str:name>/guidelines/", api.get_or_update_guidelines, name="api-guidelines"),
    path("api/v1/items/<int:item_id>/precedent/", api.update_precedent, name="api-precedent"),
]
