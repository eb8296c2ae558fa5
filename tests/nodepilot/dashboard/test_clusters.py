import pytest

from executions import verbs
from nodepilot.core.errors import Refusal
from nodepilot.core.models import AuditEntry
from tests.nodepilot.dashboard.test_dashboard import NIGHTLY, add_worker
from tests.support.admin import find, make_workflow, text_of, workflow_url
from workflows.verbs.editing import assign_cluster


def test_new_runs_and_triggers_move_and_the_change_is_audited_once(administrator):
    workflow = make_workflow(definition=NIGHTLY)
    earlier = verbs.start(None, workflow)

    for _ in range(2):
        assign_cluster(administrator.user, workflow, " dmz ")

    earlier.refresh_from_db()
    assert (earlier.cluster, verbs.start(None, workflow).cluster) == ("default", "dmz")
    assert workflow.trigger_sources.get().cluster == "dmz"
    assert AuditEntry.objects.get(action="workflow.cluster").detail == "from default to dmz"


def test_a_name_that_no_command_could_hold_is_refused(db):
    workflow = make_workflow()

    for name in ("", "a@b", "two words", "-x", "x" * 51, "a\nb", "a;b", "ä", "a\0"):
        with pytest.raises(Refusal, match="1 to 50 letters"):
            assign_cluster(None, workflow, name)


def test_the_api_warns_until_a_worker_of_that_cluster_is_alive(administrator):
    path = f"/api/workflows/{make_workflow().pk}"

    def put(name):
        return administrator.put(f"{path}/cluster", {"cluster": name}, "application/json")

    assert "nodepilot worker --cluster dmz" in put("dmz").json()["warning"]
    add_worker("dmz")
    assert put("dmz").json() == {"cluster": "dmz", "warning": None}
    assert [put(name).status_code for name in ("a@b", None, ["dmz"])] == [400] * 3
    assert administrator.get(path).json()["cluster"] == "dmz"


def test_the_page_offers_live_clusters_and_warns_of_others(administrator):
    add_worker("dmz")
    page = workflow_url("cluster", make_workflow())

    assert find(administrator.get(page), "//datalist/option/@value") == ["dmz"]
    assert "1 to 50 letters" in text_of(
        administrator.post(page, {"cluster": "a b"}), "//ul[@class='errorlist']"
    )
    saved = administrator.post(page, {"cluster": "lab"}, follow=True)
    assert "No worker of the cluster 'lab' is alive" in text_of(saved)


def test_the_workflow_page_shows_the_cluster_and_only_managers_may_change_it(administrator, operator):
    workflow = make_workflow()
    assign_cluster(None, workflow, "dmz")
    page, fact = workflow_url("change", workflow), "//*[@id='cluster']/dd"

    assert find(administrator.get(page), f"{fact}/a/@href") == [workflow_url("cluster", workflow)]
    assert text_of(operator.get(page), fact) == "dmz"
    assert "nodepilot worker --cluster dmz" in text_of(operator.get(page))
    add_worker("dmz")
    assert "No worker" not in text_of(operator.get(page))
