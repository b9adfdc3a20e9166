from django.urls import path

from review.items.history import api, views

urlpatterns = [
    path("history/", views.show_history, name="history"),
    path("api/v1/history/", api.list_history, name="api-history"),
]
