"""Writes SCOrch exports. Activities, runbooks and variables are known by their names."""

import io
import uuid
from xml.sax.saxutils import escape

import pytest

from tests.support.samples import FOLDER
from workflows.definition.findings import findings_in
from workflows.portability.formats import read_files
from workflows.portability.importing import import_bundle
from workflows.portability.scorch.contents import read_contents
from workflows.portability.scorch.elements import parts_of
from workflows.portability.scorch.runbooks import translate

SAMPLES = FOLDER.parent / "scorch"
HORNBILL, REALISTIC = SAMPLES / "hornbill.ois_export", SAMPLES / "realistic-runbook.ois_export"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="../shared/samples is absent")
CIPHERTEXT = "QUJDREVGRw"
ENCRYPTED = f"\\`d.T.~Ec/\\`d.T.~De/{CIPHERTEXT}\\`d.T.~De/\\`d.T.~Ec/"


def guid(name):
    return f"{{{str(uuid.uuid5(uuid.NAMESPACE_OID, name)).upper()}}}"


def data(activity, field):
    return f"\\`d.T.~Ed/{guid(activity)}.{field}\\`d.T.~Ed/"


def given(name):
    return data("Start", guid(name))


def var(name):
    return f"\\`d.T.~Vb/{guid(name)}\\`d.T.~Vb/"


def tags(**values):
    """A list becomes Entry elements."""

    def content(value):
        if isinstance(value, list):
            return "".join(f"<Entry>{tags(**entry)}</Entry>" for entry in value)
        return escape(str(value))

    return "".join(f"<{tag}>{content(value)}</{tag}>" for tag, value in values.items())


def activity(name, kind, **properties):
    properties = {"UniqueID": guid(name), "Name": name, "ObjectTypeName": kind, **properties}
    return f"<Object>{tags(**properties)}</Object>"


def start(*inputs):
    entries = [{"UniqueID": guid(name), "Value": name, "Type": "String"} for name in inputs]
    return activity("Start", "Custom Start", CUSTOM_START_PARAMETERS=entries)


def returns(name, values):
    entries = [{"Key": key, "Value": value} for key, value in values.items()]
    return activity(name, "Publish Policy Data", PUBLISH_POLICY_DATA=entries)


def event(name, text="", **properties):
    return activity(name, "Send Platform Event", EventSummary=text or name, **properties)


def script(name, body, published=None, collection=False, **properties):
    entries = [
        {"Name": key, "Variable": to, "IsCollection": collection} for key, to in (published or {}).items()
    ]
    properties = {"ScriptType": "PowerShell", "PublishedData": tags(ItemRoot=entries), **properties}
    return activity(name, "Run .Net Script", ScriptBody=body, **properties)


def call(name, callee, passed=None, **properties):
    entries = [
        {"Parameter": guid(key), "ParameterName": key, "Value": to} for key, to in (passed or {}).items()
    ]
    properties = {"PolicyObjectID": guid(callee), "WaitToComplete": "TRUE", **properties}
    return activity(name, "Trigger Policy", TRIGGER_POLICY_PARAMETERS=entries, **properties)


def ends(activity, statuses):
    return {"Type": "trigger", "Data": guid(activity), "Value": statuses}


def when(activity, field, operator, value):
    return {"Type": "trigger", "Data": f"{guid(activity)}.{field}", "Condition": operator, "Value": value}


def link(source, target, *rules, **properties):
    joined = {"SourceObject": guid(source), "TargetObject": guid(target), "TRIGGERS": list(rules)}
    return activity("Link", "Link", UniqueID=guid(f"{source}>{target}{rules}"), **joined, **properties)


def runbook(name, *objects, **properties):
    return (
        f"<Policy>{tags(**{'UniqueID': guid(name), 'Name': name, **properties})}{''.join(objects)}</Policy>"
    )


def folder(name, *contents):
    return f"<Folder>{tags(Name=name)}{''.join(contents)}</Folder>"


def export(*contents, variables=None, settings=""):
    listed = [activity(name, "Variable", Value=value) for name, value in (variables or {}).items()]
    return (
        f"<ExportData><Policies>{folder('Policies', *contents)}</Policies><GlobalSettings>"
        f"<Variables>{folder('Variables', *listed)}</Variables>{settings}</GlobalSettings></ExportData>"
    )


def bring_in(content, actor=None, **options):
    content = content.encode() if isinstance(content, str) else content
    return import_bundle(actor, read_files([("test.ois_export", io.BytesIO(content))]), **options)


class Translated:
    """One runbook of these objects. `translated["id"]` is a node's data."""

    def __init__(self, *objects, variables=None, others=(), **properties):
        file = io.BytesIO(
            export(runbook("Test", *objects, **properties), *others, variables=variables).encode()
        )
        self.contents = read_contents(parts_of(file))
        self.workflow, self.notes = translate(next(parts_of(file)).element, self.contents)
        self.definition = self.workflow["definition"]
        self.findings = list(findings_in(self.definition))
        self.codes = [finding.code for finding in self.findings]

    def __getitem__(self, node_id):
        return next(node["data"] for node in self.definition["nodes"] if node["id"] == node_id)

    def edge_into(self, node_id):
        (found,) = (edge["data"] for edge in self.definition["edges"] if edge["target"] == node_id)
        return found
