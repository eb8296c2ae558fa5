"""Loads on the web server and on the log."""

import http.client
import os
import re
import resource
import socket
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from tests.support.definitions import chain, node
from tests.support.engine import wait_until
from tests.support.installation import Process
from tests.support.loads import load


@contextmanager
def _clients(site):
    """A function that connects to the web server and sends some bytes."""
    address, (soft, hard) = urlsplit(site.installation.url), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, site.size(1024, 8192)), hard))
    with ExitStack() as stack:

        def connect(data=""):
            client = stack.enter_context(socket.create_connection((address.hostname, address.port), 120))
            client.sendall(data.encode())
            return client

        yield connect


def _post(path, length, body, headers=""):
    return f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n{headers}\r\n{body}"


def _status(client):
    with http.client.HTTPResponse(client) as response:
        response.begin()
        return response.status


def _finish_all(site, workflow):
    own = f"replace(CAST(workflow_id AS text), '-', '') = '{workflow.replace('-', '')}'"
    query = f"SELECT status, count(*) FROM executions_execution WHERE {own} GROUP BY status"

    def ended():
        counts = dict(site.installation.sql(query))
        return None if {"Pending", "Running"} & set(counts) else counts

    return wait_until(ended, 180, "the runs to end", pause=0.2)


@load("sqlite", "postgresql")
def slow_clients(site):
    with site.bystander(), _clients(site) as connect:
        stalled = [connect(_post("/api/auth/login", 4, "{ ")) for _ in range(8)]
        for _ in range(520):
            connect()
        site.small_run()
        if site.is_full:
            for client in stalled:
                client.sendall(b" }")
            assert {_status(client) for client in stalled} == {400}
            # Past the limit of connections as well.
            for _ in range(5000):
                connect()
            site.small_run()
            assert _status(connect("GET /healthz/ready HTTP/1.1\r\n\r\n")) == 200


@load("sqlite", "postgresql")
def webhook_burst(site):
    calls, secret = site.size(70, 1000), "a short secret"
    workflow = site.publish(chain(node("hook", "webhookTrigger", {"secret": secret}), node("work")))
    call = _post(f"/api/webhooks/{workflow}", 2, "{}", f"X-Webhook-Secret: {secret}\r\n")
    with site.bystander(), _clients(site) as connect:
        began = time.monotonic()
        clients = [connect(call) for _ in range(calls)]
        site.small_run()
        assert Counter(map(_status, clients)) == {202: calls}
        seconds = time.monotonic() - began
        assert _finish_all(site, workflow) == {"Succeeded": calls}
    return f"{calls} calls were accepted in {seconds:.1f} s."


@load("sqlite", "postgresql", alone=True)
def unread_log(site):
    installation, pipe = site.installation, site.installation.folder / "log"
    os.mkfifo(pipe)

    def start(*arguments):
        command = ["sh", "-c", 'exec "$@" 2>"$0"', pipe, sys.executable, "-m", "nodepilot", *arguments]
        installation.processes.append(Process(command, installation.environment, pipe.with_suffix(".out")))
        return installation.processes[-1]

    installation.start = start
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        site.open()
        # The short form fills the pipe, and the full one the queue behind it.
        runs, steps = site.size(2, 150), 10
        talkative = site.publish(
            chain(*(node(f"say{each}", "log", {"message": "word " * 1600}) for each in range(steps)))
        )
        with site.bystander():
            for _ in range(runs):
                installation.execute(talkative)
            assert _finish_all(site, talkative) == {"Succeeded": runs}
            site.small_run()
        log = bytearray()

        def is_accounted_for():
            while piece := reader.read(1 << 20):
                log.extend(piece)
            dropped = sum(map(int, re.findall(rb"(\d+) log lines were dropped", log)))
            return log.count(b"step 'say") + dropped >= runs * steps and [dropped]

        (dropped,) = wait_until(is_accounted_for, what="each line to be written or counted")
    assert bool(dropped) == site.is_full
    return f"{dropped} lines were dropped, and reported."
