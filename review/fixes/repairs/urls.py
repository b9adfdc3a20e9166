from django.urls import path

from review.fixes.repairs import api, views

urlpatterns = [
    path("batches/<str:name>/audit/repairs/", views.show_repairs, name="repairs"),
    path("batches/<str:name>/audit/repairs/accept/", views.accept_repairs, name="repairs-accept"),
    path("api/v1/batches/<str:name>/repairs/", api.manage_repairs, name="api-repairs"),
    path("api/v1/batches/<str:name>/repairs/accept/", api.accept_repairs, name="api-repairs-accept"),
]
