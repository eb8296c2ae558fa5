"""A page offers no deletion that would be refused, and says what one does."""

from tests.support.admin import admin_url, find, make_folder, make_run, make_workflow, text_of, workflow_url
from tests.support.api import stored_credential, stored_machine
from workflows.models.model_profile import ModelProfile


def obstacle_on(page):
    assert not find(page, "//main//button")
    return text_of(page, "//*[@id='obstacle']")


def test_a_default_credential_lists_its_machines(administrator):
    credential = stored_credential()
    url = admin_url("credential", "delete", credential)
    assert text_of(administrator.get(url), "//main//button") == "Delete the credential"

    stored_machine("web-01", default_credential=credential)

    assert obstacle_on(administrator.get(url)).endswith("1 machine. Give it another one first. web-01")


def test_a_folder_says_what_it_holds(administrator):
    team = make_folder("Team")
    empty = make_folder("Nightly", team)
    make_workflow(folder=team)

    assert "holds 1 workflow and 1 folder." in obstacle_on(
        administrator.get(admin_url("folder", "delete", team))
    )
    assert "always stays" in obstacle_on(administrator.get(admin_url("folder", "delete", team.parent)))
    assert text_of(administrator.get(admin_url("folder", "delete", empty)), "//main//button")


def test_a_workflow_with_a_live_run_says_so(administrator):
    run = make_run(make_workflow(), status="Running")

    assert "Cancel them first" in obstacle_on(administrator.get(workflow_url("delete", run.workflow)))


def test_a_model_profile_says_what_the_steps_will_use(administrator, settings):
    profile = ModelProfile.objects.create(name="Local", base_url="http://model.invalid", model="small")
    url = admin_url("modelprofile", "delete", profile)
    assert "no AI step is affected" in text_of(administrator.get(url))

    ModelProfile.objects.update(is_active=True)
    assert "AI steps will fail" in text_of(administrator.get(url))

    settings.NODEPILOT_LLM_BASE_URL, settings.NODEPILOT_LLM_MODEL = "http://other.invalid", "spare"
    assert "will use 'spare'" in text_of(administrator.get(url))
