"""Answers recorded from real Windows: our client must read them, and our server must resemble them."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from executions.connectors.deadline import Deadline
from executions.connectors.transport import Account, HostFault, Output
from executions.connectors.winrm.connection import Connection
from tests.support.wsman import soap

FOLDER = Path(__file__).parents[5] / "shared/samples/windows/recordings"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="../shared/samples is absent")


def exchanges(name):
    recording = yaml.safe_load((FOLDER / f"test_winrs_{name}.yml").read_text("utf-8"))
    return [(soap.Message(each["request"]), each["response"]) for each in recording["messages"]]


@pytest.fixture
def replay(monkeypatch, client, server):
    """Makes the server answer with a recording, and returns what our client makes of each Receive."""

    def replay(name):
        recorded = exchanges(name)
        answers = iter(answer for _, answer in recorded)

        def recorded_envelope(message, *details):
            return re.sub(r"(?<=<a:RelatesTo>)[^<]*", message.text("a:MessageID"), next(answers)).encode()

        def stand_by(answer):
            if "<s:Fault>" in answer:
                raise soap.Fault(0, "")

        monkeypatch.setattr(soap.Message, "_envelope", recorded_envelope)
        for request, answer in recorded:
            server.intercept(request.action, lambda perform, answer=answer: stand_by(answer))

        connection = Connection(client.endpoint(), Account(server.username, server.password))
        deadline, shell, command, outputs = Deadline(60), "", "", []
        for request, _ in recorded:
            match request.action:
                case "Create":
                    shell = connection.open_shell(deadline)
                case "Command":
                    command = connection.start(shell, ["program"], deadline)
                    assert re.fullmatch(r"[0-9A-F-]{36}", command)
                case "Send":
                    connection.send(shell, command, b"input", deadline, last=False)
                case "Receive":
                    try:
                        outputs.append(connection.receive(shell, command, deadline))
                    except HostFault as fault:
                        outputs.append(str(fault))
                case "Signal":
                    connection.interrupt(shell, command, deadline)
                case "Delete":
                    connection.close_shell(shell, deadline)
        connection.close()
        return outputs

    return replay


def test_output_in_several_pieces_is_joined(replay):
    assert replay("send") == [Output(b"output 1\noutput 2\n", b"", 0)]


def test_timeouts_between_outputs_are_silence(replay):
    assert replay("operation_timeout") == [Output(b"hi\n"), Output(), Output(), Output(b"hi again\n", b"", 0)]


def test_stderr_and_the_exit_code_arrive(replay):
    last = replay("stderr_rc")[-1]

    assert (last.stderr.strip(), last.exit_code) == (b"err", 1)


@pytest.mark.parametrize(("name", "code"), [("bad_cmd_id", 2150858843), ("fail_poll_process", 87)])
def test_a_fault_is_named_and_the_connection_goes_on(replay, name, code):
    (message,) = replay(name)

    assert f"(fault {code})" in message


def shape(envelope):
    return {(element.tag, *sorted(element.attrib)) for element in ElementTree.fromstring(envelope).iter()}


def test_our_servers_answers_have_the_recorded_shapes():
    recorded = exchanges("operation_timeout")
    request = recorded[0][0]
    timed_out = request.refuse(soap.Fault(soap.TIMED_OUT, "late"), "host")
    ours = [
        request.answer(soap.created("id", "url", "owner")),
        request.answer(soap.started("id")),
        request.answer(soap.received("id", {"stdout": b"hi", "stderr": b""}, None)),
        timed_out,
        timed_out,
        request.answer(soap.received("id", {"stdout": b"hi", "stderr": b""}, 0)),
        request.answer("<rsp:SignalResponse/>"),
        request.answer(""),
    ]

    assert [shape(answer) for answer in ours] == [shape(answer) for _, answer in recorded]
