from django.urls import path

from review.llm.suggestions import api, views

urlpatterns = [
    path("batches/<str:name>/fixes/suggestions/", views.show_batch_panel, name="suggest-panel"),
    path("items/<int:item_id>/suggestion/", views.show_item_panel, name="item-suggest"),
    path("api/v1/items/<int:item_id>/suggestion/", api.suggest_fix, name="api-suggest"),
    path("api/v1/batches/<str:name>/suggestions/", api.suggest_fixes, name="api-suggest-all"),
    path("api/v1/batches/<str:name>/suggestions/trial/", api.get_trial_results, name="api-suggest-trial"),
]
