"""Real exports. Their scripts call an outside API, so none of them is ever run."""

from collections import Counter

import pytest
from lxml import etree

from executions import verbs
from executions.activities.contract import Done, Failed
from executions.cluster.inline import driving
from tests.support.engine import finish, set_global
from tests.support.scorch import HORNBILL, REALISTIC, bring_in, needs_samples
from tests.support.scripted import Scripted
from workflows.definition.catalog import Catalog, catalog
from workflows.definition.slots import slots_in
from workflows.verbs.publishing import enable

pytestmark = needs_samples


def test_a_real_export_arrives_whole(db):
    original = etree.parse(HORNBILL)

    result = bring_in(HORNBILL.read_bytes())

    assert (len(result.imported), result.errors) == (22, [])
    assert [each.warnings for each in result.imported] == [[]] * 22
    graphs = [each.workflow.latest.graph for each in result.imported]
    labels = Counter(node.label for graph in graphs for node in graph.nodes if node.type != "transform")
    assert labels == Counter(original.xpath("//Policy/Object[ObjectTypeName!='Link']/Name/text()"))
    assert labels.total() == 218
    assert not any(each.disabled for graph in graphs for each in (*graph.nodes, *graph.edges))
    links = {each.strip("{}").lower() for each in original.xpath("//Object[SourceObject]/UniqueID/text()")}
    assert len(links & {edge.id for graph in graphs for edge in graph.edges}) == 199
    versions = [each.workflow.latest for each in result.imported]
    called = [slot.guid for version in versions for slot in slots_in(version.definition) if slot.guid]
    assert (len(called), set(called) <= {str(each.workflow_id) for each in versions}) == (26, True)
    assert not any("d.T.~" in version.definition_json for version in versions)


class Canned(Scripted):
    name = "runScript"


def test_a_parent_and_its_child_take_both_branches(transactional_db):
    imported = {each.workflow.name: each.workflow for each in bring_in(HORNBILL.read_bytes()).imported}
    set_global("Hornbill_Instance_ID", "test")
    for name in ("invokeXMLMC", "archiveContact"):
        enable(None, imported[name])
    sent = []

    def run(contact, build=None, reply="<params><deletedContacts>1</deletedContacts></params>"):
        def fire(config, step):
            sent.append({name: step.inputs[name] for name in ("Method", "Instance", "Zone", "Params")})
            return Done("", {"XMLMCStatus": "ok", "XMLMCParams": reply, "XMLMCError": ""})

        def count(config, step):
            (deleted,) = step.placeholders(step.node.config["script"])
            return Done("", {"ContactsDeleted": "yes" if deleted.value == "1" else "NO"})

        built = build or Done("", {"XMLParameters": f"<id>{contact}</id>"})
        canned = Canned(build_xmlmc_call=lambda *_: built, fire_xmlmc_call=fire, run_net_script=count)
        # The engine knows no type that could reach outside. The XML that is queried here is inline.
        harmless = ("manualTrigger", "decision", "startWorkflow", "xmlQuery", "returnData")
        with driving(Catalog([canned, *(catalog[name] for name in harmless)])):
            finished = finish(verbs.start(None, imported["archiveContact"], {"contactId": contact}))
        assert finished.status == "Succeeded", finished.execution.error_message
        return finished.execution.outcome, finished.returned["status"], finished.returned["error"]

    assert run("7") == ("ok", "ok", "")
    assert sent == [{"Method": "archiveContact", "Instance": "test", "Zone": "eur", "Params": "<id>7</id>"}]
    assert run("7", reply="<params><deletedContacts>0</deletedContacts></params>") == (
        "ok",
        "fail",
        "0 contacts deleted",
    )
    assert run("7", reply="") == ("partial", "fail", "Could not retrieve number of deleted contacts")
    assert run("7", Failed("no")) == ("partial", "fail", "Error in Powershell when building API params")
    assert run("") == ("ok", "fail", "No Contact ID Supplied")


@pytest.mark.django_db
def test_the_other_sample_reports_its_dangling_link_and_its_unmappable_activity():
    report = bring_in(REALISTIC.read_bytes()).report

    intake, log_error = report.assessments.values()
    found = {(each.code, each.label) for each in intake.findings}
    assert {("dangling-link", "Query Manifest Status"), ("placeholder", "Read First Line")} <= found
    assert (intake.state, log_error.state) == ("blocked", "ready")
