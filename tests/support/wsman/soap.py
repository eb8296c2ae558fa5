"""WS-Man messages, in the shapes that Windows gives them."""

import uuid
from base64 import b64encode
from xml.etree import ElementTree
from xml.sax.saxutils import escape

SHELL = "http://schemas.microsoft.com/wbem/wsman/1/windows/shell"
_ADDRESSING = "http://schemas.xmlsoap.org/ws/2004/08/addressing"
_NAMESPACES = {
    "s": "http://www.w3.org/2003/05/soap-envelope",
    "a": _ADDRESSING,
    "x": "http://schemas.xmlsoap.org/ws/2004/09/transfer",
    "w": "http://schemas.dmtf.org/wbem/wsman/1/wsman.xsd",
    "f": "http://schemas.microsoft.com/wbem/wsman/1/wsmanfault",
    "rsp": SHELL,
}

ACCESS_DENIED = 5
FILE_NOT_FOUND = 2147942402
INVALID_PARAMETER = 87
LINE_TOO_LONG = 2147942606
PIPE_CLOSED = 232
TIMED_OUT = 2150858793
TOO_MANY_OPERATIONS = 2150859174
TOO_MANY_SHELLS = 2150859173
UNKNOWN_SELECTOR = 2150858843

_SUBCODES = {
    ACCESS_DENIED: ("Sender", "AccessDenied"),
    INVALID_PARAMETER: ("Sender", "InvalidParameter"),
    TIMED_OUT: ("Receiver", "TimedOut"),
    UNKNOWN_SELECTOR: ("Sender", "InvalidSelectors"),
}


class Fault(Exception):
    def __init__(self, code, reason):
        super().__init__(reason)
        self.code = code


class Message:
    """A request."""

    def __init__(self, data):
        self._root = ElementTree.fromstring(data)
        self._action_uri = self.text("a:Action")
        self.action = self._action_uri.rpartition("/")[2]
        self.shell_id = self.text("w:Selector[@Name='ShellId']")
        self.seconds = float(self.text("w:OperationTimeout").strip("PTS") or 60)
        self.most_answer_bytes = int(self.text("w:MaxEnvelopeSize") or 153600)

    def all(self, path):
        return self._root.findall(f".//{path}", _NAMESPACES)

    def text(self, path):
        return " ".join(element.text or "" for element in self.all(path))

    def option(self, name):
        return self.text(f"w:Option[@Name='{name}']").lower() == "true"

    def answer(self, body):
        return self._envelope(f"{self._action_uri}Response", body)

    def refuse(self, fault, host):
        side, subcode = _SUBCODES.get(fault.code, ("Receiver", "InternalError"))
        reason = escape(str(fault))
        return self._envelope(
            "http://schemas.dmtf.org/wbem/wsman/1/wsman/fault",
            f"<s:Fault><s:Code><s:Value>s:{side}</s:Value><s:Subcode><s:Value>w:{subcode}</s:Value>"
            f'</s:Subcode></s:Code><s:Reason><s:Text xml:lang="en-US">{reason}</s:Text></s:Reason>'
            f'<s:Detail><f:WSManFault Code="{fault.code}" Machine="{host}"><f:Message>{reason}</f:Message>'
            "</f:WSManFault></s:Detail></s:Fault>",
        )

    def _envelope(self, action, body):
        namespaces = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in _NAMESPACES.items())
        return (
            f'<s:Envelope xml:lang="en-US" {namespaces}><s:Header><a:Action>{action}</a:Action>'
            f"<a:MessageID>uuid:{new_id()}</a:MessageID><a:To>{_ADDRESSING}/role/anonymous</a:To>"
            f"<a:RelatesTo>{self.text('a:MessageID')}</a:RelatesTo></s:Header>"
            f"<s:Body>{body}</s:Body></s:Envelope>"
        ).encode()


def new_id():
    return str(uuid.uuid4()).upper()


def created(shell_id, url, owner):
    details = {
        "ShellId": shell_id,
        "ResourceUri": f"{SHELL}/cmd",
        "Owner": escape(owner),
        "ClientIP": "127.0.0.1",
        "IdleTimeOut": "PT7200.000S",
        "InputStreams": "stdin",
        "OutputStreams": "stdout stderr",
        "ShellRunTime": "P0DT0H0M0S",
        "ShellInactivity": "P0DT0H0M0S",
    }
    return (
        f"<x:ResourceCreated><a:Address>{url}</a:Address><a:ReferenceParameters>"
        f"<w:ResourceURI>{SHELL}/cmd</w:ResourceURI>"
        f'<w:SelectorSet><w:Selector Name="ShellId">{shell_id}</w:Selector></w:SelectorSet>'
        "</a:ReferenceParameters></x:ResourceCreated><rsp:Shell>"
        + "".join(f"<rsp:{name}>{value}</rsp:{name}>" for name, value in details.items())
        + "</rsp:Shell>"
    )


def started(command_id):
    return f"<rsp:CommandResponse><rsp:CommandId>{command_id}</rsp:CommandId></rsp:CommandResponse>"


def received(command_id, streams, exit_code):
    owner = f'CommandId="{command_id}"'
    parts = [
        f'<rsp:Stream Name="{name}" {owner}>{b64encode(data).decode()}</rsp:Stream>'
        for name, data in streams.items()
        if data
    ]
    state, code = "Running", ""
    if exit_code is not None:
        state, code = "Done", f"<rsp:ExitCode>{exit_code}</rsp:ExitCode>"
        parts += [f'<rsp:Stream Name="{name}" {owner} End="true"></rsp:Stream>' for name in streams]
    parts.append(f'<rsp:CommandState {owner} State="{SHELL}/CommandState/{state}">{code}</rsp:CommandState>')
    return f"<rsp:ReceiveResponse>{''.join(parts)}</rsp:ReceiveResponse>"
