from django.urls import include, path

SUBPACKAGES: list[str] = [
    "batch_settings",
    "guidelines",
    "importing",
    "labelling",
    "team",
]

urlpatterns = [path("", include(f"{__package__}.{subpackage}.urls")) for subpackage in SUBPACKAGES]
