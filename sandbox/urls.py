from django.urls import include, path

SUBPACKAGES: list[str] = [
    "evidence",
    "verifiers.audit",
    "verifiers.generation",
    "verifiers.reward_functions",
    "verifiers.tasks",
]

urlpatterns = [path("", include(f"{__package__}.{subpackage}.urls")) for subpackage in SUBPACKAGES]
