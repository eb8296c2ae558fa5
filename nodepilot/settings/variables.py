"""The settings that operators give as NODEPILOT_* variables. The manual's page of them is made from these."""

import os
import secrets

from cryptography.fernet import Fernet
from django.core.exceptions import ImproperlyConfigured

from nodepilot import environment as env
from nodepilot.home import make_home, read_or_create_key

storage = env.Section("Storage and keys")
storage.declare("HOME", "The user's data folder", "The folder that holds the SQLite database and the keys.")
NODEPILOT_HOME = make_home()
storage.declare(
    "DATABASE_URL",
    "SQLite in the home folder",
    "The database, as `postgresql://user:password@host/name` or `sqlite:////path/to/file`.",
)
SECRET_KEY = storage.text(
    "SECRET_KEY", "The key that signs sessions and task messages.", shown="`secret.key` in the home folder"
) or read_or_create_key(NODEPILOT_HOME / "secret.key", lambda: secrets.token_urlsafe(48))
# Stored secrets have keys of their own, so that SECRET_KEY can change without losing them.
NODEPILOT_ENCRYPTION_KEYS = (
    storage.listed(
        "ENCRYPTION_KEYS",
        "The [keys](../operating/operations.md#keys) of stored secrets. The first encrypts, and all decrypt.",
        shown="`encryption.key` in the home folder",
    )
    or read_or_create_key(NODEPILOT_HOME / "encryption.key", lambda: Fernet.generate_key().decode()).split()
)
# They are for ever by default, so that an upgrade deletes nothing by itself.
NODEPILOT_KEEP_RUNS_DAYS = storage.number(
    "KEEP_RUNS_DAYS", 0, "How long ended runs are [kept](../operating/retention.md). 0 is for ever.", least=0
)
NODEPILOT_KEEP_AUDIT_DAYS = storage.number(
    "KEEP_AUDIT_DAYS", 0, "How long audit entries are kept. 0 is for ever.", least=0
)

web = env.Section("Web server")
NODEPILOT_URL = web.text(
    "URL",
    "The public address, for links and the CSRF check. With `https`, cookies are secure.",
    default="http://127.0.0.1:8000",
    shown="The address that is served",
).rstrip("/")
NODEPILOT_ALLOWED_HOSTS = web.listed(
    "ALLOWED_HOSTS", "Further host names that the server answers to.", shown="The host's own names"
)
NODEPILOT_HTTPS_ONLY = web.flag(
    "HTTPS_ONLY",
    "Redirects to HTTPS and sends HSTS, [behind a proxy](../operating/deployment.md#tls-and-the-proxy).",
)
NODEPILOT_TRUSTED_PROXIES = web.number(
    "TRUSTED_PROXIES",
    0,
    "How many proxies in front of the server append to `X-Forwarded-For`. "
    "[Throttling](../operating/accounts.md#throttling) needs it to tell clients apart.",
    least=0,
)
web.declare(
    "TIME_ZONE", "The host's", "The zone of displayed times and of schedules, such as `Europe/Vienna`."
)
NODEPILOT_LOG_FORMAT = web.choice(
    "LOG_FORMAT",
    ["plain", "json"],
    "With `json`, every process [logs](../operating/monitoring.md#logs) JSON.",
)
NODEPILOT_METRICS_TOKEN = web.text(
    "METRICS_TOKEN", "The bearer token for `/metrics`. Without one, every request is refused."
)

accounts = env.Section("Accounts")
accounts.declare(
    "ADMIN_PASSWORD", "Random, printed once", "The password of `admin`. Only the first start reads it."
)
NODEPILOT_LOGIN_ATTEMPTS = accounts.number(
    "LOGIN_ATTEMPTS",
    5,
    "The failed sign-ins that lock a name out at one address. The address has ten times as many.",
)
NODEPILOT_LOCKOUT_MINUTES = accounts.number(
    "LOCKOUT_MINUTES", 15, "How long failed sign-ins count after the latest one, and so a lockout lasts."
)
NODEPILOT_TOKEN_MAX_DAYS = accounts.number("TOKEN_MAX_DAYS", 365, "The longest life of an API token.")

workers = env.Section("Workers")
NODEPILOT_RUNS_PER_TASK = workers.number(
    "RUNS_PER_TASK",
    500,
    "How many runs one [driver](architecture.md#the-engine) carries at once, besides a fifth more in "
    "[reserve](../operating/capacity.md#run-slots). "
    "With 1, each run is a task of its own on django-q2's stock broker.",
)
NODEPILOT_WORKERS = workers.number(
    "WORKERS",
    4 if NODEPILOT_RUNS_PER_TASK > 1 else 8,
    "How many django-q2 processes a worker has. One stays free for short tasks.",
    least=3,
    shown="4, or 8 with one run per task",
)
NODEPILOT_RUNS_PER_START = workers.number(
    "RUNS_PER_START",
    500_000,
    "How many runs may [descend from one start](../operating/capacity.md#runs-from-one-start).",
)
NODEPILOT_CIRCULAR_RUNS_PER_START = workers.number(
    "CIRCULAR_RUNS_PER_START",
    1000,
    "How many of those may come from workflows that start each other in a circle without waiting.",
)
NODEPILOT_LEASE_SECONDS = workers.number("LEASE_SECONDS", 10, "How long a silent worker keeps its runs.")
NODEPILOT_STOP_GRACE_SECONDS = workers.number(
    "STOP_GRACE_SECONDS", 30, "How long running steps may take to finish when a worker stops.", least=0
)
NODEPILOT_RESULT_LIMIT_BYTES = (
    workers.number("RESULT_LIMIT_MIB", 16, "The largest result of one step.") * 1024 * 1024
)

scripts = env.Section("Scripts, files and machines")
scripts.declare("PWSH", "Found on the `PATH`", "The path of PowerShell 7.")
NODEPILOT_PWSH_HOSTS = scripts.number(
    "PWSH_HOSTS", 20, "How many scripts one driver runs on the server at once. Further ones wait."
)
NODEPILOT_WINRM_REQUIRE_TLS = scripts.flag(
    "WINRM_REQUIRE_TLS", "Refuses WinRM without TLS and a checked certificate."
)
NODEPILOT_WINRM_PER_HOST = scripts.number(
    "WINRM_PER_HOST", 10, "How many sessions all workers together open on one host. Further steps wait."
)
NODEPILOT_FILE_ROOTS = scripts.listed(
    "FILE_ROOTS",
    "The folders that [file steps](../guides/files-and-programs.md#paths) may touch.",
    "Anywhere",
)
NODEPILOT_PROBE_HOSTS = scripts.listed(
    "PROBE_HOSTS", "The hosts that `waitForCondition` may probe.", shown="`localhost`"
) or ["localhost"]
NODEPILOT_ALLOW_SHELL_EXECUTE = scripts.flag(
    "ALLOW_SHELL_EXECUTE", "Allows `useShellExecute` in `startProgram`."
)
NODEPILOT_ALLOW_SERVER_POWER = scripts.flag(
    "ALLOW_SERVER_POWER", "Allows steps to shut down or restart the server itself."
)

outbound = env.Section("HTTP and SQL")
NODEPILOT_HTTP_ALLOW = outbound.listed(
    "HTTP_ALLOW",
    "The loopback names, addresses or ranges that may be called, such as `localhost:8080,127.0.0.1`.",
)
NODEPILOT_CA_FILE = outbound.text(
    "CA_FILE",
    "A PEM file of authorities to trust for HTTPS, SMTP, WinRM and PostgreSQL steps, besides the system's.",
)
NODEPILOT_SQL_ALLOW_INLINE = outbound.flag(
    "SQL_ALLOW_INLINE", "Allows connection strings and database passwords in workflows."
)
NODEPILOT_SQL_PER_DATABASE = outbound.number(
    "SQL_PER_DATABASE", 10, "How many connections one driver opens to one database. Further steps wait."
)

mail = env.Section("Email")
NODEPILOT_SMTP_HOST = mail.text("SMTP_HOST", "The mail server. Email needs it.")
NODEPILOT_SMTP_FROM = mail.text("SMTP_FROM", "The sender's address. Email needs it.")
NODEPILOT_SMTP_USERNAME = mail.text("SMTP_USERNAME", "The user name, if the server wants a logon.")
mail.declare("SMTP_PASSWORD", "Empty", "The password of that user.")
NODEPILOT_SMTP_PASSWORD = os.environ.get("NODEPILOT_SMTP_PASSWORD", "")
NODEPILOT_SMTP_SECURITY = mail.text(
    "SMTP_SECURITY",
    "`starttls`, `tls` or `none`. STARTTLS is required, not just tried.",
    default="tls" if env.given("SMTP_PORT") == "465" else "",
    shown="`starttls`; `tls` on port 465; `none` to loopback",
).lower()
_USUAL_PORTS = {"": 587 if NODEPILOT_SMTP_USERNAME else 25, "starttls": 587, "tls": 465, "none": 25}
if NODEPILOT_SMTP_SECURITY not in _USUAL_PORTS:
    raise ImproperlyConfigured(
        f"NODEPILOT_SMTP_SECURITY must be starttls, tls or none, not '{NODEPILOT_SMTP_SECURITY}'."
    )
NODEPILOT_SMTP_PORT = mail.number(
    "SMTP_PORT",
    _USUAL_PORTS[NODEPILOT_SMTP_SECURITY],
    "The mail server's port.",
    shown="25; 587 with a user name or an explicit `starttls`; 465 with `tls`",
)
if NODEPILOT_SMTP_PORT > 65535:
    raise ImproperlyConfigured(f"NODEPILOT_SMTP_PORT must be at most 65535, not '{NODEPILOT_SMTP_PORT}'.")

starts = env.Section("Triggers and webhooks")
NODEPILOT_EVENT_LOGS = [
    "Application",
    "System",
    *starts.listed("EVENT_LOGS", "The event logs that may be watched besides Application and System."),
]
NODEPILOT_TRIGGER_CALLS_PER_MINUTE = starts.number(
    "TRIGGER_CALLS_PER_MINUTE", 30, "How often one address may call `/api/trigger` without a valid key."
)
NODEPILOT_WEBHOOK_CALLS_PER_MINUTE = starts.number(
    "WEBHOOK_CALLS_PER_MINUTE",
    60,
    "How many [refused](../guides/webhooks.md#throttling) webhook calls one address may make.",
)
NODEPILOT_WEBHOOK_ALLOW_NO_SECRET = starts.flag(
    "WEBHOOK_ALLOW_NO_SECRET", "Lets anyone call a webhook in `header` mode that has no secret."
)

alerts = env.Section("Alerts")
NODEPILOT_ALERT_RETRY_HOURS = alerts.number(
    "ALERT_RETRY_HOURS", 24, "How long a message that fails is retried. A test message gets one attempt."
)
NODEPILOT_ALERT_KEEP_DAYS = alerts.number(
    "ALERT_KEEP_DAYS", 90, "How long closed incidents and their deliveries are kept."
)

ai = env.Section("AI")
NODEPILOT_LLM_BASE_URL = ai.text(
    "LLM_BASE_URL", "The endpoint to use while no [model profile](../guides/ai.md#model-profiles) is active."
)
NODEPILOT_LLM_MODEL = ai.text("LLM_MODEL", "The model's name at that endpoint.")
NODEPILOT_LLM_API_KEY = ai.text("LLM_API_KEY", "The key for that endpoint, if it needs one.")
NODEPILOT_AGENT_STEPS_AT_ONCE = ai.number(
    "AGENT_STEPS_AT_ONCE", 2, "How many agent steps a server runs at once."
)
NODEPILOT_AGENT_SERVICE_IDENTITY = ai.flag(
    "AGENT_SERVICE_IDENTITY", "Allows an agent's `useServiceIdentity`."
)
NODEPILOT_AGENT_PROTECTED_PATHS = ai.listed(
    "AGENT_PROTECTED_PATHS", "Further [paths](../guides/agents.md#paths) that no agent may read."
)
_AGENT, _TEAM = "The default and the highest `{}` of an agent.", "The default and the highest `{}` of a team."
NODEPILOT_AGENT_MAX_MODEL_CALLS = ai.number(
    "AGENT_MAX_MODEL_CALLS", 20, _AGENT.format("maxModelCalls"), least=2
)
NODEPILOT_AGENT_MAX_TOOL_CALLS = ai.number("AGENT_MAX_TOOL_CALLS", 40, _AGENT.format("maxToolCalls"))
NODEPILOT_AGENT_TIMEOUT_SECONDS = ai.number("AGENT_TIMEOUT_SECONDS", 1200, _AGENT.format("timeoutSeconds"))
NODEPILOT_TEAM_MAX_MODEL_CALLS = ai.number(
    "TEAM_MAX_MODEL_CALLS", 100, _TEAM.format("maxModelCalls"), least=2
)
NODEPILOT_TEAM_MAX_TOOL_CALLS = ai.number("TEAM_MAX_TOOL_CALLS", 500, _TEAM.format("maxToolCalls"))
NODEPILOT_TEAM_MAX_DELEGATIONS = ai.number("TEAM_MAX_DELEGATIONS", 20, _TEAM.format("maxDelegations"))
NODEPILOT_TEAM_TIMEOUT_SECONDS = ai.number("TEAM_TIMEOUT_SECONDS", 1800, _TEAM.format("timeoutSeconds"))

commands = env.Section("Commands")
commands.declare("BACKUP_PASSPHRASE", "Asked for", "The passphrase for `backup` and `restore`.")
commands.declare("SOURCE_PASSWORD", "Asked for", "The password for `import --from URL --user NAME`.")
commands.declare("SOURCE_TOKEN", "Empty", "An API token for `import --from URL`, in place of `--user`.")

SECTIONS = [storage, web, accounts, workers, scripts, outbound, mail, starts, alerts, ai, commands]
