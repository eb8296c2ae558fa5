"""Which tests the PostgreSQL pass repeats, and which files go first."""

import re

_DATABASE_FIXTURES = {"db", "transactional_db", "live_server", "installation", "served"}

# In these the database only carries rows. A new file is repeated until it is listed here.
_INDEPENDENT_OF_DATABASE = re.compile(
    r"""tests/(
        # Pages in a browser, PowerShell, query languages and other systems' protocols
        browser/ | real_host/ | real_model/
        | executions/activities/(?!test_calls|test_small)
        | executions/(databases|outbound|queries|powershell|winrm)/
        | executions/agents/test_llm_query
        | executions/remote/test_steps
        | executions/agent_steps/(?!test_agent|test_journal|test_workflow_tool)
        | triggers/sources/test_event_log
        | workflows/portability/scorch/
        # Refusals route by route. tests/access walks the same routes.
        | core/api/test_routes.py::(?!test_no_value|test_lists)
        # An editor's and an administrator's walks reach each route with grants and without.
        | access/test_access.py::.*-(anonymous|stranger|viewer|runner)\]
        # Supervision, the command line, and what a new driver makes of an interrupted step
        | system/test_serving.py::(?!test_the_first|test_with_one)
        | system/test_commands.py::(?!test_import)
        | system/test_samples.py::.*\[one.run.per.task
        | system/test_moving
        | system/test_recovery.py::test_(an_interrupted_step|later_steps|a_loop)
    )""",
    re.VERBOSE,
)

# Their tests take seconds each. At the end they would leave all cores but one idle.
_SLOW_FOLDERS = ("tests/system/", "tests/browser/", "tests/scripts/", "tests/executions/")


def depends_on_database(test):
    uses_one = test.get_closest_marker("django_db") or _DATABASE_FIXTURES & set(test.fixturenames)
    return bool(uses_one) and not _INDEPENDENT_OF_DATABASE.match(test.nodeid)


def slow_first(test):
    """A sort key."""
    return [not test.nodeid.startswith(folder) for folder in _SLOW_FOLDERS]
