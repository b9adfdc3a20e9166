from django.urls import path

from review.adjudication import api, views

urlpatterns = [
    path("batches/<str:name>/review/", views.show_review_page, name="review"),
    path("batches/<str:name>/review/size/", views.show_queue_size, name="review-size"),
    path("batches/<str:name>/review/reopen-last/", views.reopen_last_decision, name="reopen-last"),
    path("items/<int:item_id>/decide/", views.submit_decision, name="decide"),
    path("items/<int:item_id>/pass/", views.skip_item, name="review-pass"),
    path("api/v1/batches/<str:name>/review/next/", api.claim_review_item, name="api-review-next"),
]
