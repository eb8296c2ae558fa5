"""Django's settings. Those that operators choose are declared in `variables`."""
# ruff: noqa: F403, F405

import os
import sys
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from csp.constants import NONE, SELF
from django.core.exceptions import ImproperlyConfigured

from nodepilot import environment as env
from nodepilot.settings.variables import *

_PACKAGE = Path(__file__).resolve().parents[1]


def _bundled(folder: str) -> Path:
    """A top-level folder of the checkout, which a wheel carries inside this package."""
    return _PACKAGE / folder if (_PACKAGE / folder).is_dir() else _PACKAGE.parent / folder


NODEPILOT_EXAMPLES = _bundled("examples")
# How long a step test waits for a worker to take it.
NODEPILOT_STEP_TEST_PICKUP_SECONDS = 15
# Decides whether workers are forked or spawned. Tests name another system, to try its way here.
NODEPILOT_PLATFORM = sys.platform

DEBUG = False
_PUBLIC = urlsplit(NODEPILOT_URL)
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", _PUBLIC.hostname or "", *NODEPILOT_ALLOWED_HOSTS]
CSRF_TRUSTED_ORIGINS = [f"{_PUBLIC.scheme}://{_PUBLIC.netloc}"]
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _PUBLIC.scheme == "https"
SESSION_COOKIE_AGE = 8 * 3600

# Not implied by an https address: behind a proxy that does not name the scheme, the redirect would loop.
if NODEPILOT_HTTPS_ONLY:
    if _PUBLIC.scheme != "https":
        raise ImproperlyConfigured("NODEPILOT_HTTPS_ONLY needs a NODEPILOT_URL that starts with https://.")
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    SECURE_SSL_HOST = _PUBLIC.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    # Prometheus may ask a web process directly.
    SECURE_REDIRECT_EXEMPT = [r"^metrics$"]

INSTALLED_APPS = [
    # Ours come first, so that our templates and commands replace those of the same name.
    "nodepilot",
    "nodepilot.core",
    "workflows",
    "executions",
    "triggers",
    # The URLs load the admin's pages, so that workers and commands do not.
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_q",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "guardian",
    "knox",
    "rest_framework",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "nodepilot.core.api.problems.ApiMiddleware",
    "nodepilot.core.admin.sent_once.SentOnceMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

# The editor posts a definition of up to 5 MiB indented and URL-encoded.
DATA_UPLOAD_MAX_MEMORY_SIZE = 40 * 1024 * 1024

ROOT_URLCONF = "nodepilot.urls"

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_bundled("templates")],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

DATABASES = {"default": env.database(NODEPILOT_HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

AUTH_USER_MODEL = "core.User"
AUTHENTICATION_BACKENDS = [
    "nodepilot.core.throttling.LockoutBackend",
    "django.contrib.auth.backends.ModelBackend",
    "guardian.backends.ObjectPermissionBackend",
]
ANONYMOUS_USER_NAME = None
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AXES_HANDLER = "nodepilot.core.throttling.FailureCounter"
AXES_USERNAME_CALLABLE = "nodepilot.core.throttling.counted_name"
AXES_CLIENT_IP_CALLABLE = "nodepilot.core.addresses.client_address"
AXES_LOCKOUT_CALLABLE = "nodepilot.core.throttling.answer_lockout"
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = NODEPILOT_LOGIN_ATTEMPTS
AXES_COOLOFF_TIME = timedelta(minutes=NODEPILOT_LOCKOUT_MINUTES)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
# Its log of sign-ins is never pruned, and would open a cookie session for each token login.
AXES_DISABLE_ACCESS_LOG = True
# Log lines name the user and the address, as tools that ban addresses need.
AXES_SENSITIVE_PARAMETERS: list[str] = []
AXES_VERBOSE = False
REST_KNOX = {"TOKEN_TTL": timedelta(seconds=SESSION_COOKIE_AGE), "AUTH_HEADER_PREFIX": "Bearer"}
REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "nodepilot.core.api.authentication.BearerAuthentication",
        "nodepilot.core.api.authentication.CookieAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    # Each route reads its body through nodepilot.core.api.inputs, under a size limit of its own.
    "DEFAULT_PARSER_CLASSES": [],
    "DEFAULT_RENDERER_CLASSES": ["nodepilot.core.api.rendering.ExactJson"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "nodepilot.core.api.rendering.AlwaysJson",
    "DEFAULT_METADATA_CLASS": None,
    "DEFAULT_SCHEMA_CLASS": "nodepilot.core.api.openapi.RouteSchema",
    "EXCEPTION_HANDLER": "nodepilot.core.api.problems.answer_exception",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "NodePilot API",
    "DESCRIPTION": "A request for something that you may not see gets a 404. "
    "*Try it out* sends real requests, as you.",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api",
    "PATH_CONVERTER_OVERRIDES": {"guid": {"type": "string", "format": "uuid"}},
    # Choices stay where they are used. As components, those of two fields named alike would collide.
    "POSTPROCESSING_HOOKS": [],
}

TIME_ZONE = env.time_zone()
USE_I18N = False
FORMAT_MODULE_PATH = "nodepilot.formats"

# Served straight from the packages, so installing needs no collectstatic.
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],
        "base-uri": [NONE],
        "form-action": [SELF],
        "frame-ancestors": [NONE],
        "object-src": [NONE],
    }
}

Q_CLUSTER: dict[str, object] = {
    "name": "default",
    "label": "Task queue",
    "orm": "default",
    "broker_class": "executions.cluster.broker.ClusterBroker" if NODEPILOT_RUNS_PER_TASK > 1 else None,
    "workers": NODEPILOT_WORKERS,
    "queue_limit": 1,
    # A resident driver hears of new runs by itself. Without one, every run waits for this.
    "poll": 0.5 if NODEPILOT_RUNS_PER_TASK > 1 else 0.2,
    # Each look at the workers also signs and stores statistics, which an idle server would pay for.
    "guard_cycle": 1,
    # These two apply to short tasks only: drivers have no time limit and acknowledge on entry.
    "timeout": 300,
    "retry": 360,
    "ack_failures": True,
    "catch_up": False,
    "daemonize_workers": False,
    "recycle": 1_000_000,
    # django-q2 needs this key as soon as Q_CLUSTER_NAME is set.
    "ALT_CLUSTERS": {os.environ.get("Q_CLUSTER_NAME", "default"): {}},
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"()": "nodepilot.server.log_formats.PlainFormatter"},
        "json": {"()": "nodepilot.server.log_formats.JsonFormatter"},
    },
    "handlers": {
        "stderr": {"()": "nodepilot.server.log_handler.BackgroundHandler", "formatter": NODEPILOT_LOG_FORMAT}
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},
        **{name: {"level": "INFO"} for name in ("nodepilot", "workflows", "executions", "triggers")},
    },
}
