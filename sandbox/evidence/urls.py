from django.urls import path

from sandbox.evidence import api, views

urlpatterns = [
    path("batches/<str:name>/evidence/", views.show_batch_panel, name="evidence-panel"),
    path("items/<int:item_id>/evidence/", views.show_item_panel, name="item-evidence"),
    path("api/v1/batches/<str:name>/evidence/", api.get_batch_evidence, name="api-evidence"),
    path("api/v1/batches/<str:name>/evidence/gather/", api.gather_batch_evidence, name="api-gather-evidence"),
    path("api/v1/items/<int:item_id>/evidence/", api.get_item_evidence, name="api-item-evidence"),
    path("api/v1/items/<int:item_id>/evidence/gather/", api.gather_item_evidence, name="api-gather-item-evidence"),
]
