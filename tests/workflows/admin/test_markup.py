from django.contrib.auth.models import Group
from django.utils import timezone

from tests.support.admin import admin_url, find, make_folder, make_workflow, workflow_url
from tests.support.definitions import chain, node
from workflows.models import Credential, Machine
from workflows.verbs import editing
from workflows.verbs.grants import grant

MARKUP = "<img src=x onerror=alert(1)>"


def test_no_page_has_inline_code_or_turns_users_text_into_markup(administrator):
    folder, now = make_folder(MARKUP), timezone.now()
    grant(None, folder, Group.objects.create(name=MARKUP), "view")
    workflow = make_workflow(MARKUP, folder=folder)
    changed = chain(node(MARKUP, config={"message": MARKUP, MARKUP: 1}))
    editing.save(None, workflow, editing.Draft(MARKUP, changed, MARKUP, MARKUP))
    credential = Credential.objects.create(name=MARKUP, username=MARKUP, held_at=now, hold_reason=MARKUP)
    machine = Machine.objects.create(
        name=MARKUP, tags=MARKUP, default_credential=credential, checked_at=now, check_error=MARKUP
    )
    pages = ["/admin/", workflow_url("changelist"), workflow_url("version", workflow, 2)]
    pages += [workflow_url(page, workflow) for page in ("change", "history", "move")]
    for each in (folder, credential, machine):
        pages += [admin_url(each._meta.model_name, page) for page in ("changelist", "add")]
        pages += [admin_url(each._meta.model_name, page, each) for page in ("change", "edit", "delete")]
    inline = "//script[not(@src)] | //style | //*[@style] | //@*[starts-with(name(), 'on')]"

    assert [page for page in pages if find(administrator.get(page), inline)] == []
