"""The activities that do a runbook's work."""

import re
import string
from collections.abc import Callable

from workflows.definition.problems import shorten
from workflows.definition.templates import has_template
from workflows.definition.values import Json
from workflows.portability.scorch.code import bare_lines, param_of, with_parameters, with_published
from workflows.portability.scorch.contents import Contents, published_by
from workflows.portability.scorch.elements import Element, Unreadable
from workflows.portability.scorch.properties import Kind, Properties, publishing
from workflows.portability.scorch.steps import Field, Fields

_SQL_SERVER, _PLAIN_MAIL = 3, 1
_ENCODINGS = {
    "": "auto",
    "auto": "auto",
    "ascii": "ascii",
    "utf8": "utf8",
    "unicode": "utf16le",
    "unicodebigendian": "utf16be",
}
_ALPHABETS = {
    "UseUpperCase": string.ascii_uppercase,
    "UseLowerCase": string.ascii_lowercase,
    "UseNumbers": string.digits,
    "UseSymbols": "!#$%*+-=?@^_~",
}
_AGES = {
    "olderThanDays": r"(is )?(more|older) than|(ae|ä)lter als",
    "newerThanDays": r"(is )?(less|newer) than",
}
_CMD = r"C:\Windows\System32\cmd.exe"
_ROWS = "SCOrch ran what follows once for each {}, and now it runs once. Use forEach if there can be several"


def _variable_of(entry: Element) -> str:
    name = entry.text("Variable").removeprefix("$")
    if not re.fullmatch(r"\w+", name):
        raise Unreadable(f"it publishes '{shorten(name)}', which is no plain variable")
    return name


def _script(given: Properties) -> dict[str, Json]:
    step, language = given.step, given.text("ScriptType") or "PowerShell"
    if language.lower() != "powershell":
        raise Unreadable(f"it is written in {shorten(language)}, and only PowerShell runs here")
    element = given.use("ScriptBody", "PublishedData")
    spans = given.texts.spans(element.raw("ScriptBody"))
    if lines := bare_lines(spans):
        where = f"line{'s' * (len(lines) > 1)} {shorten(', '.join(map(str, lines)))}"
        message = f"has a value outside quotes in {where}. SCOrch ran that as code, and here it is a string"
        step.find("bare-value", message)
    published, separators = published_by(element), {}
    for name in [_variable_of(each) for each in published if each.flag("IsCollection")]:
        if element.flag("Flatten"):
            separators[name] = _separator(element)
        elif given.texts.scope.flow.outgoing[step]:
            step.find("rows", _ROWS.format(f"item of ${name}"))
    script = "".join(text for text, _ in spans)
    return {
        "script": with_published(script, list(map(_variable_of, published)), separators),
        # SCOrch heeds no exit code of a script.
        "successExitCodes": "*",
    }


def _separator(element: Element) -> str:
    if element.flag("FlatUseLineBreak"):
        return '"`r`n"'
    text = "," if element.flag("FlatUseCSV") else element.raw("FlatCustomSep") or ","
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", text) + "'"


def _script_fields(script: Element, contents: Contents) -> Fields:
    return {each.text("Name"): Field(param_of(_variable_of(each))) for each in published_by(script)}.get


def _query_xml(given: Properties) -> dict[str, Json]:
    given.use("InputXmlBlock", "XmlFile", "XmlBlock")
    config = {"xpath": given.template("XmlTag", raw=True).strip(), "resultMode": "single", "firstMatch": True}
    if given.flag("InputXmlFile"):
        return config | {"source": "file", "path": given.template("XmlFile")}
    return config | {"source": "inline", "content": given.template("XmlBlock", raw=True)}


def _database(given: Properties) -> dict[str, Json]:
    if (kind := given.number("DatabaseType")) != _SQL_SERVER:
        raise Unreadable(f"its database, of type {kind}, is not SQL Server")
    if user := given.text("UserName"):
        message = f"logged on as '{shorten(user)}', and now does as the worker. Give it a stored connection"
        given.step.find("database-logon", message)
    server, database = given.template("ServerName").strip(), given.template("InitialCatalog").strip()
    return {"provider": "sqlserver", "server": server, "database": database, "timeoutSeconds": 0}


def _query_database(given: Properties) -> dict[str, Json]:
    step = given.step
    query, parameters, has_bare = with_parameters(given.texts.spans(given.use("Query").raw("Query")))
    if has_bare:
        message = (
            "has a value outside quotes. It is now a text parameter, which cannot be a name, list or clause"
        )
        step.find("bare-value", message)
    only_writes = re.match(r"\s*(insert|update|delete|merge|truncate)\b", query, re.I)
    if given.texts.scope.flow.outgoing[step] and not (only_writes or given.flag("Flatten")):
        step.find("rows", _ROWS.format("row"))
    return _database(given) | {"query": query, "parameters": parameters}


def _write_database(given: Properties) -> dict[str, Json]:
    def bracketed(name: str) -> str:
        return f"[{name.strip().removeprefix('[').removesuffix(']').replace(']', ']]')}]"

    table = given.template("TableName").strip()
    cells = [each.raw("FieldValue").partition("\t\t") for each in given.entries("TASK_WRITETODATABASE_DATA")]
    if not (table and cells) or has_template(table):
        raise Unreadable("it names no fixed table and columns")
    parameters = {f"value{at}": given.texts.template(cell[2]) for at, cell in enumerate(cells, start=1)}
    target = ".".join(map(bracketed, re.findall(r"\[[^\]]*\]|[^.]+", table)))
    columns, values = (
        ", ".join(bracketed(cell[0]) for cell in cells),
        ", ".join(f"@{name}" for name in parameters),
    )
    return _database(given) | {
        "query": f"INSERT INTO {target} ({columns}) VALUES ({values})",
        "parameters": parameters,
    }


def _email(given: Properties) -> dict[str, Json]:
    given.step.note("is sent by NodePilot's own sender and mail server, not by those that SCOrch used")
    if len(given.entries("EMAIL_RECIPIENTS")) > 1:
        given.step.note("has all of its recipients in To. Move any that were in Cc or Bcc there")
    if any("attach" in tag.lower() for tag in given.unused()):
        given.step.find("attachments", "had attachments, which an email step cannot send")
    is_html = given.number("MailFormat") not in (None, _PLAIN_MAIL)
    return {
        "to": [given.texts.template(each.text("Address")) for each in given.entries("EMAIL_RECIPIENTS")],
        "subject": given.template("Subject"),
        "body": given.template("MessageContent", raw=is_html),
        "isHtml": is_html,
    }


def _event(given: Properties) -> dict[str, Json]:
    level = given.text("EventType").lower()
    message = ": ".join(filter(None, (given.template("EventSummary"), given.template("EventDetails"))))
    return {"level": level if level in ("warning", "error") else "info", "message": message}


def _random_text(given: Properties) -> dict[str, Json]:
    if any(tag.startswith("Num") for tag in given.unused()):
        given.step.find("minimums", "no longer guarantees a least number of each kind of character")
    alphabet = "".join(characters for tag, characters in _ALPHABETS.items() if given.flag(tag))
    length = given.number("StringLength") or given.template("StringLength")
    return {"mode": "custom", "customCharset": alphabet, "length": length}


def _append_line(given: Properties) -> dict[str, Json]:
    given.run_on()
    encoding = _ENCODINGS.get(re.sub(r"[\W_]", "", given.text("Encoding").lower()))
    if encoding is None:
        raise Unreadable(f"the encoding '{shorten(given.text('Encoding'))}' has no counterpart here")
    return {
        "operation": "append",
        "path": given.template("FileName"),
        "content": given.template("Text"),
        "encoding": encoding,
        "createIfMissing": True,
    }


def _on_path(operation: str, tag: str) -> Callable[[Properties], dict[str, Json]]:
    def config(given: Properties) -> dict[str, Json]:
        given.run_on()
        return {"operation": operation, "path": given.template(tag)}

    return config


def _delete_folder(given: Properties) -> dict[str, Json]:
    if given.text("DeleteOptions").lower() != "all":
        given.step.find(
            "deletes-more",
            "deletes the folder with all that is in it. In SCOrch it may only have deleted an empty one",
        )
    return _on_path("delete", "Folder")(given)


def _delete_file(given: Properties) -> dict[str, Json]:
    config = _on_path("delete", "OriginFolder")(given)
    filters = _file_age(given) | ({"includeSubdirectories": True} if given.flag("OriginOptions") else {})
    path = config["path"]
    written = re.sub(r"\{\{.*?\}\}", lambda template: "_" * len(template[0]), path)
    if not re.search(r"[*?]", written):
        if filters:
            raise Unreadable("it picks files by age or in subfolders, but its path has no wildcard")
        return config
    parts = re.fullmatch(r"([^*?]*[\\/])[^\\/]+", written)
    if not parts:
        raise Unreadable("its wildcards are not in a file's name that follows a folder")
    if filters:
        given.step.find("file-filter", "deletes files by age or in subfolders. Check that against SCOrch")
    given.step.note("succeeds if no file matches")
    if given.texts.scope.flow.outgoing[given.step]:
        given.step.find("rows", _ROWS.format("file"))
    return config | {"path": path[: parts.end(1)], "pattern": path[parts.end(1) :]} | filters


def _file_age(given: Properties) -> dict[str, Json]:
    """The export has the option's label, in the language of the designer."""
    option, days = given.text("FileAgeOptions"), given.text("FileAgeDays")
    key = next((key for key, label in _AGES.items() if re.fullmatch(label, option, re.I)), None)
    if key is None:
        if days not in ("", "0"):
            raise Unreadable(f"it picks files by age, and the meaning of '{shorten(option)}' is not known")
        return {}
    if not days:
        raise Unreadable("it picks files by age, but names no number of days")
    return {key: int(days) if re.fullmatch(r"[0-9]{1,6}", days) else given.template("FileAgeDays")}


def _service(given: Properties, action: str, computer: str, name: str) -> dict[str, Json]:
    given.run_on(computer)
    service = given.template(name).strip()
    if " " in service or has_template(service):
        message = (
            "names its service as SCOrch does, by the display name. Enter the short one, such as Spooler"
        )
        given.step.find("display-name", message)
    else:
        given.step.note(
            "needs the service's short name, and SCOrch used its display name. Check that they agree"
        )
    return {"action": action, "serviceName": service}


def _control_service(given: Properties) -> dict[str, Json]:
    actions: dict[int | None, str] = {0: "start", 2: "stop"}
    if (code := given.number("ServiceAction")) not in actions:
        raise Unreadable(f"the meaning of its action, number {code}, is not known")
    return _service(given, actions[code], "ComputerName", "ServiceName")


def _program(given: Properties) -> dict[str, Json]:
    given.run_on("ComputerName")
    given.use("ExecutionMode")
    is_command = given.number("ProgramMode") == 1
    program = given.template("Program", raw=is_command).strip()
    arguments = given.template("Parameters", raw=True).strip()
    if is_command:
        line = re.sub(r"\Acmd(\.exe)?\s+/c\s+", "", f"{program} {arguments}".strip(), flags=re.I)
        program, arguments = _CMD, f'/s /c "{line}"'
        if re.search(r"\{\{(?!globals\.)", line):
            given.step.find(
                "command-line", "puts published data into a command line, where cmd.exe can run it as code"
            )
    elif re.search(r"\{\{(?!globals\.)", arguments):
        message = (
            "pastes published data into its arguments, as SCOrch did, where one value can become several. "
            "Remove `| raw` to keep it one"
        )
        given.step.find("command-line", message)
    if waits := given.flag("WaitForCompletion", True):
        given.step.note("fails on an exit code other than 0. List any others in successExitCodes")
    return {
        "filePath": program.strip('"'),
        "arguments": arguments,
        "workingDirectory": given.template("StartupDir"),
        "waitForExit": waits,
        "timeoutSeconds": 0,
    }


_STATUS = Field("status", spellings=(("Running", "Service running"), ("Stopped", "Service Stopped")))
KINDS = {
    "Run .Net Script": Kind("runScript", _script, _script_fields),
    "Query XML": Kind("xmlQuery", _query_xml, publishing({"queryResult": "result"})),
    "Query Database": Kind("sql", _query_database),
    "Write To Database": Kind("sql", _write_database),
    "Send Email": Kind("emailNotification", _email),
    "Send Platform Event": Kind("log", _event),
    "Generate Random Text": Kind("generateText", _random_text, publishing({"stringResult": "text"})),
    "Append Line": Kind("textFileEdit", _append_line, publishing({"FileName": "path"})),
    "Create Folder": Kind("folderOperation", _on_path("create", "Folder"), publishing({"Folder": "path"})),
    "Delete Folder": Kind("folderOperation", _delete_folder, publishing({"Folder": "path"})),
    "Get File Status": Kind(
        "fileOperation", _on_path("exists", "SourcePath"), publishing({"SourcePath": "path"})
    ),
    "Delete File": Kind("fileOperation", _delete_file),
    "Start/Stop Service": Kind("serviceManagement", _control_service),
    "Get Service Status": Kind(
        "serviceManagement",
        lambda given: _service(given, "status", "Computer", "Service"),
        publishing({"Service-status": _STATUS}),
    ),
    "Run Program": Kind("startProgram", _program),
}
