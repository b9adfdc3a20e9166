from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularAPIView

from mathvet.web import views
from mathvet.web.api.reference import show_api_reference

urlpatterns = [
    path("healthz", views.check_health, name="health"),
    path("api/v1/schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/v1/docs/", show_api_reference, name="api-docs"),
    path("admin/login/", RedirectView.as_view(pattern_name="home")),
    path("admin/", admin.site.urls),
    path("", include("mathvet.accounts.urls")),
    path("", include("mathvet.jobs.urls")),
    path("", include("annotator.urls")),
    path("", include("sandbox.urls")),
    path("", include("review.urls")),
]

handler400 = views.handle_bad_request
handler404 = views.handle_not_found
handler500 = views.handle_server_error
