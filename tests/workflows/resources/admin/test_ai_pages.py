"""The pages of model profiles, skills and MCP servers."""

from django.core.files.uploadedfile import SimpleUploadedFile

from nodepilot.core.crypto import unseal
from tests.support.admin import admin_url, buttons_of, find, form_values, text_of
from tests.support.mcp_server import register_http, serving_http
from tests.support.model_server import ModelServer
from tests.support.skills import manifest, zipped
from workflows.models.mcp_server import McpServer
from workflows.models.model_profile import ModelProfile
from workflows.models.skill import Skill


def submit(client, url, **values):
    return client.post(url, form_values(client.get(url)) | values, follow=True)


def press(client, page, label):
    (form,) = find(page, f"//form[button[@aria-label='{label}' or .='{label}']]")
    return client.post(form.action, dict(form.form_values()), follow=True)


def test_a_profile_is_added_tested_and_switched_off(administrator, operator):
    add = admin_url("modelprofile", "add")
    refused = submit(
        administrator, add, name="Local", base_url="nonsense", model="m", api_key="sk-0123456789"
    )
    assert "Must look like https://" in text_of(refused)
    assert "Enter the key again." in text_of(refused)

    with ModelServer() as server:
        server.script("<b>OK</b>")
        page = submit(
            administrator, add, name="Local", base_url=server.url, model="m", api_key="sk-0123456789"
        )
        edited = submit(
            administrator, admin_url("modelprofile", "edit", ModelProfile.objects.get()), model="n"
        )
        tested = press(administrator, page, "Test the model")

    assert text_of(tested, "//*[@class='messagelist']").endswith(": <b>OK</b>")
    assert server.requests[0].headers["authorization"] == "Bearer sk-0123456789"
    assert not any("sk-0123" in each.text for each in (refused, page, edited))
    assert "AI is off." in text_of(press(administrator, page, "Switch off"))
    assert "The active profile is switched off." in text_of(
        operator.get(admin_url("modelprofile", "changelist"))
    )
    assert buttons_of(operator.get(page.request["PATH_INFO"])) == []


def test_a_skill_is_uploaded_and_shows_its_contents_as_text(administrator, operator):
    def upload(files):
        package = SimpleUploadedFile("skill.zip", zipped(files))
        return administrator.post(
            admin_url("skill", "add"), {"version": "1", "package": package}, follow=True
        )

    files = {"SKILL.md": manifest(instructions="<i>Look</i>"), "scripts/a.ps1": "<script>x</script>"}
    assert "'../x' leads out of the package" in text_of(upload(files | {"../x": ""}))
    page = upload(files)

    assert all(each in text_of(page) for each in ("<i>Look</i>", "scripts/a.ps1", "<script>x</script>"))
    assert "exists already" in text_of(upload(files))
    press(administrator, page, "Disable")
    assert operator.get(admin_url("skill", "change", Skill.objects.get())).status_code == 404
    assert "No skills yet" in text_of(operator.get(admin_url("skill", "changelist")))


def test_a_servers_form_never_shows_secrets_and_notices_another_edit(administrator):
    values = {"name": "Inventory", "argument_lines": "-a\r\nb c\r\n", "secrets": "TOKEN = t0ken=\r\n"}
    refused = submit(administrator, admin_url("mcpserver", "add"), **values, command="npx")
    submit(administrator, admin_url("mcpserver", "add"), **values, command="/opt/absent")
    server = McpServer.objects.get()
    edit = admin_url("mcpserver", "edit", server)
    opened = administrator.get(edit)

    assert "absolute path" in text_of(refused)
    assert "t0ken" not in refused.text + opened.text
    assert (server.arguments, unseal(server.sealed_secrets)) == (["-a", "b c"], {"TOKEN": "t0ken="})
    assert "Nothing was changed." in submit(administrator, edit).text
    assert "destination changes" in text_of(submit(administrator, edit, command="/opt/other"))
    assert "Saved" in submit(administrator, edit, name="Renamed").text
    assert "is now 'Renamed'" in text_of(administrator.post(edit, form_values(opened) | {"name": "Late"}))


def test_tools_are_discovered_and_approved_and_a_lapse_says_why(administrator, operator):
    def lookup_row(page):
        return text_of(page, "//tr[.//code='lookup']")

    with serving_http() as http:
        server = register_http(http.url)
        url = admin_url("mcpserver", "change", server)
        page = press(administrator, administrator.get(url), "Discover tools")
        assert find(page, "//button[@aria-label='Approve wipe']") == []
        assert "Approved by admin" in lookup_row(press(administrator, page, "Approve lookup"))

        http.redescribe_lookup("<b>New</b>")
        seen_by_operator = press(operator, operator.get(url), "Discover tools")

    assert "<b>New</b>" in lookup_row(seen_by_operator)
    assert "Lapsed Its description, schema or annotations changed" in lookup_row(seen_by_operator)
    assert find(seen_by_operator, "//table//button") == []
    page = submit(administrator, admin_url("mcpserver", "edit", server), name="Renamed")
    assert "Lapsed The server's settings were changed" in lookup_row(page)
    assert "0, and 1 lapsed" in text_of(administrator.get(admin_url("mcpserver", "changelist")))
    assert lookup_row(press(administrator, page, "Revoke lookup")) == ""
