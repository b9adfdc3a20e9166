"""Every setting that a site may change comes from the environment; docs/deploying.md lists them."""

from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

import environ
from django.utils.csp import CSP

from mathvet.home import ensure_home_directory, get_or_create_secret_key

env = environ.Env()

PACKAGE_DIRECTORY = Path(__file__).parent
# A wheel holds templates/ and static/ inside the package; a checkout holds them beside it.
ASSETS_DIRECTORY = PACKAGE_DIRECTORY if (PACKAGE_DIRECTORY / "templates").is_dir() else PACKAGE_DIRECTORY.parent

MATHVET_HOME = ensure_home_directory(env.str("MATHVET_HOME", ""))
MATHVET_URL = env.str("MATHVET_URL", "").rstrip("/")
MATHVET_IMPORT_SOURCES = ["sandbox.verifiers.tasks.importing.TaskSource"]
# Each is called with an import and its items, and yields the name and count of work that forbids undoing it.
MATHVET_IMPORT_DEPENDENTS = ["review.imported_work.count_dependent_work"]
# Each is called with an import and the rows that it restored from an export, in the same transaction.
MATHVET_AFTER_RESTORING_ROWS = ["review.imported_work.restore_review_records"]
# Each of these functions is called with a batch and the user who deletes it, in the same transaction.
MATHVET_BEFORE_DELETING_BATCH = ["review.exports.actions.delete_batch_exports"]
# Batches share content-addressed data. Each of these functions deletes data that no batch refers to.
MATHVET_AFTER_DELETING_BATCH = ["sandbox.verifiers.tasks.actions.delete_unused_bundles"]

DEBUG = env.bool("MATHVET_DEBUG", False)
SECRET_KEY = env.str("MATHVET_SECRET_KEY", "") or get_or_create_secret_key(MATHVET_HOME)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]"]
if MATHVET_URL:
    ALLOWED_HOSTS.append(urlsplit(MATHVET_URL).hostname or "")
    CSRF_TRUSTED_ORIGINS = [MATHVET_URL]
if MATHVET_URL.startswith("https://"):
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    AXES_CLIENT_IP_CALLABLE = "mathvet.web.middleware.get_client_ip"
    SECURE_REDIRECT_EXEMPT = ["^healthz$"]

INSTALLED_APPS = [
    "django.contrib.auth",
    "mathvet",
    "annotator",
    "sandbox",
    "review",
    "django.contrib.admin",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "django.forms",
    "axes",
    "django_htmx",
    "rest_framework",
    "drf_spectacular",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "mathvet.web.middleware.prioritize_requests",
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "mathvet.web.middleware.disable_caching",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.locale.LocaleMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "mathvet.web.middleware.HtmxLoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "mathvet.web.idempotency.ReplayNavigationMiddleware",
    "mathvet.web.middleware.adapt_form_responses",
    "mathvet.web.middleware.UserErrorMiddleware",
    "axes.middleware.AxesMiddleware",
]

SECURE_CSP = {
    "default-src": [CSP.SELF],
    "img-src": [CSP.SELF, "data:"],
    "object-src": [CSP.NONE],
    "base-uri": [CSP.NONE],
    "form-action": [CSP.SELF],
    "frame-ancestors": [CSP.NONE],
}

ROOT_URLCONF = "mathvet.urls"
WSGI_APPLICATION = "mathvet.wsgi.application"
FORM_RENDERER = "mathvet.web.forms.FormRenderer"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIRECTORY / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
            "builtins": ["django.templatetags.i18n", "django.templatetags.static", "mathvet.templatetags.ui"],
        },
    }
]

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
if env.str("DATABASE_URL", ""):
    _database = env.db_url("DATABASE_URL")
else:
    _database = {"ENGINE": "django.db.backends.sqlite3", "NAME": str(MATHVET_HOME / "mathvet.sqlite3")}
if _database["ENGINE"].endswith("sqlite3"):
    _database["ENGINE"] = "mathvet.db.sqlite"
    _database["OPTIONS"] = {
        # Writers take the lock at BEGIN, and a commit is synced to disk before it is acknowledged.
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA journal_size_limit=67108864",
    }
else:
    # PostgreSQL overestimates the cost of the next-item query, and would spend 150 ms on JIT compilation each time.
    _options = _database.setdefault("OPTIONS", {})
    _options["options"] = f"{_options.get('options', '')} -c jit=off"
    _options["application_name"] = "mathvet"  # `restore` looks for other sessions with this name
DATABASES = {"default": _database | {"CONN_MAX_AGE": None, "CONN_HEALTH_CHECKS": True}}

CELERY_BROKER_URL = env.str("CELERY_BROKER_URL", "") or "memory://localhost/"
# A job with no heartbeat for this long is requeued. It must exceed SQLite's 20 s lock timeout.
JOB_HEARTBEAT_TIMEOUT = timedelta(seconds=env.int("MATHVET_JOB_SILENCE_SECONDS", 25))
JOBS_IN_PROCESS = CELERY_BROKER_URL.startswith("memory:")

AUTH_USER_MODEL = "mathvet.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword", "UserAttributeSimilarity")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
# Cookies ignore the port, so the default names would clash with other Django sites on localhost.
SESSION_COOKIE_NAME = "mathvet_session"
CSRF_COOKIE_NAME = "mathvet_csrf"
CSRF_FAILURE_VIEW = "mathvet.web.views.handle_csrf_failure"

# Lock out by username and IP address together, so that one user cannot lock out others at the same address.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_CALLABLE = "mathvet.web.views.handle_lockout"
AXES_ENABLE_ADMIN = AXES_VERBOSE = False

LANGUAGE_CODE = "en"
LANGUAGES = [("en", "English"), ("zh-hans", "简体中文")]
LANGUAGE_COOKIE_AGE = 365 * 24 * 3600
LOCALE_PATHS = [PACKAGE_DIRECTORY / "locale"]
TIME_ZONE = env.str("MATHVET_TIME_ZONE", "UTC")

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIRECTORY / "static"]
WHITENOISE_USE_FINDERS = True
MEDIA_ROOT = MATHVET_HOME / "files"
DATA_UPLOAD_MAX_MEMORY_SIZE = 16 * 2**20
DATA_UPLOAD_MAX_NUMBER_FIELDS = 10_000

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "mathvet.accounts.authentication.HashedTokenAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "mathvet.web.api.handle_exception",
    "URL_FORMAT_OVERRIDE": None,
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "MathVet API",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_PERMISSIONS": ["rest_framework.permissions.IsAuthenticated"],
    "COMPONENT_SPLIT_REQUEST": True,
    "POSTPROCESSING_HOOKS": [],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        "waitress.queue": {"level": "ERROR"},
    },
}
