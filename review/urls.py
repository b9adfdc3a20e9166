from django.urls import include, path

URL_PACKAGES: list[str] = [
    "adjudication",
    "adjudication.bulk",
    "decisions",
    "exports",
    "fixes",
    "fixes.repairs",
    "items.browser",
    "items.history",
    "llm.judges",
    "llm.providers",
    "llm.scoring",
    "llm.suggestions",
    "reports.agreement",
    "reports.annotators",
    "reports.home",
    "reports.jobs",
    "reports.overview",
    "reports.trends",
]

urlpatterns = [path("", include(f"{__package__}.{package}.urls")) for package in URL_PACKAGES]
