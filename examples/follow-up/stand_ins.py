"""A CRM and a task tracker to try the follow-up job on. They listen on loopback and keep nothing on disk.

GET   /crm/deals?stages=a,b&offset=0   {"total", "list"}, in small pages
GET   /crm/deals/ID                    {"id", "name", "stage"}, or 404
GET   /crm/deals/ID/history            {"list"}: calls have `dateStart`, emails `dateSent`
GET   /tracker/fields                  {"fields"}: the custom fields
GET   /tracker/tasks?reference=R       {"tasks"}
POST  /tracker/tasks                   A new task each time: this tracker ignores Idempotency-Key

To play the people who use them:

POST  /play/ID/won                     Or another stage, or `deleted`, `emailed`, `broken` (500s), `mended`
"""

import argparse
import json
import threading
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

Json = dict[str, Any]
PAGE_SIZE = 2


class StandIns(ThreadingHTTPServer):
    def __init__(self, port: int) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.deals: dict[str, Json] = {
            "roof": {"name": "Solar roof", "stage": "proposal"},
            "fleet": {"name": "Fleet leasing", "stage": "negotiation"},
            "audit": {"name": "Energy audit", "stage": "proposal"},
            "kiosk": {"name": "Kiosk pilot", "stage": "lead"},
        }
        self.history: dict[str, list[Json]] = {}
        self.broken: set[str] = set()
        self.fields = [{"id": "f1", "name": "Deal", "type": "text"}]
        self.tasks: list[Json] = []
        self._lock = threading.Lock()

    def answer(self, method: str, path: str, query: dict[str, str], body: Json) -> tuple[int, Json]:
        with self._lock:
            match [method, *path.strip("/").split("/")]:
                case ["GET", "crm", "deals"]:
                    return 200, self._page(query.get("stages", "").split(","), int(query.get("offset", 0)))
                case ["GET", "crm", "deals", deal, *_] if deal in self.broken:
                    return 500, {"error": "The CRM could not read this deal."}
                case ["GET", "crm", "deals", deal] if deal in self.deals:
                    return 200, {"id": deal, **self.deals[deal]}
                case ["GET", "crm", "deals", deal, "history"] if deal in self.deals:
                    return 200, {"list": self.history.get(deal, [])}
                case ["GET", "tracker", "fields"]:
                    return 200, {"fields": self.fields}
                case ["GET", "tracker", "tasks"]:
                    wanted = query.get("reference")
                    return 200, {"tasks": [t for t in self.tasks if wanted in (None, t.get("reference"))]}
                case ["POST", "tracker", "tasks"]:
                    self.tasks.append({**body, "id": f"T-{len(self.tasks) + 1}"})
                    return 201, self.tasks[-1]
                case ["POST", "play", deal, event] if deal in self.deals:
                    self.play(deal, event)
                    return 200, {deal: event}
            return 404, {"error": "There is no such thing."}

    def play(self, deal: str, event: str) -> None:
        if event == "deleted":
            del self.deals[deal]
        elif event == "emailed":
            sent = datetime.now(UTC).isoformat(timespec="milliseconds")
            self.history.setdefault(deal, []).append({"type": "email", "dateSent": sent})
        elif event == "broken":
            self.broken.add(deal)
        elif event == "mended":
            self.broken.discard(deal)
        else:
            self.deals[deal]["stage"] = event

    def _page(self, stages: list[str], offset: int) -> Json:
        found = [{"id": id, **deal} for id, deal in self.deals.items() if deal["stage"] in stages]
        return {"total": len(found), "list": found[offset : offset + PAGE_SIZE]}


class Handler(BaseHTTPRequestHandler):
    server: StandIns

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
            status, answer = self.server.answer(self.command, url.path, dict(parse_qsl(url.query)), body)
        except (ValueError, TypeError) as error:
            status, answer = 400, {"error": str(error)}
        content = f"{json.dumps(answer, indent=2)}\n".encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def do_POST(self) -> None:
        self.do_GET()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--port", type=int, default=8090)
    port = parser.parse_args().port
    try:
        server = StandIns(port)
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {port}: {error}")
    print(f"crmUrl      {server.url}/crm\ntrackerUrl  {server.url}/tracker", flush=True)
    with server, suppress(KeyboardInterrupt):
        server.serve_forever()
