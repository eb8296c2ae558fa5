import pytest

from tests.support.admin import find, make_workflow


@pytest.mark.parametrize(
    ("form", "way_out"),
    [
        ("core/apitoken/add/", "core/apitoken/"),
        ("triggers/triggerkey/add/", "triggers/triggerkey/"),
        ("workflows/globalvariable/add/", "workflows/globalvariable/"),
        ("workflows/machine/add/", "workflows/machine/"),
        ("workflows/workflow/{pk}/cluster/", "workflows/workflow/{pk}/change/"),
        ("workflows/workflow/{pk}/move/", "workflows/workflow/{pk}/change/"),
    ],
)
def test_cancel_leads_back_to_where_the_form_was_opened(administrator, form, way_out):
    pk = make_workflow().pk

    page = administrator.get(f"/admin/{form.format(pk=pk)}")

    assert find(page, "//form//a[.='Cancel']/@href") == [f"/admin/{way_out.format(pk=pk)}"]
