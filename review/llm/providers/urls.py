from django.urls import path

from review.llm.providers import api, views

urlpatterns = [
    path("endpoints/", views.manage_providers, name="endpoints"),
    path("endpoints/<int:endpoint_id>/delete/", views.delete_provider, name="endpoint-delete"),
    path("api/v1/endpoints/", api.manage_providers, name="api-endpoints"),
    path("api/v1/endpoints/<int:endpoint_id>/", api.delete_provider, name="api-endpoint"),
]
