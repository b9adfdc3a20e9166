from django.urls import path

from review.items.browser import api, views

urlpatterns = [
    path("batches/<str:name>/items/", views.browse_items, name="items"),
    path("batches/<str:name>/items/count/", views.count_items, name="items-count"),
    path("batches/<str:name>/items/selection/", views.act_on_selection, name="items-selection"),
    path("items/<int:item_id>/", views.show_item, name="item"),
    path("items/<int:item_id>/show-labels/", views.reveal_item_labels, name="show-labels"),
    path("items/<int:item_id>/gold/", views.update_gold_flag, name="gold"),
    path("api/v1/batches/<str:name>/items/", api.list_batch_items, name="api-items"),
    path("api/v1/items/<int:item_id>/", api.get_item_detail, name="api-item"),
    path("api/v1/items/<int:item_id>/show-labels/", api.reveal_item_labels, name="api-show-labels"),
]
