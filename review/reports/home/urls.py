from django.urls import path

from review.reports.home import views

urlpatterns = [
    path("", views.show_home_page, name="home"),
    path("batches/<str:name>/work/", views.show_pending_work, name="batch-work"),
]
