"""One entry into a restApi step: its requests, until it has an answer or must wait."""

import re
from datetime import timedelta
from urllib.parse import quote

from executions.activities.contract import Done, Failed, Failure, Outcome, StepContext, Wait
from executions.activities.data.rest.answers import (
    Content,
    retry_after_seconds,
    secrets_in_headers,
    status_line,
)
from executions.activities.data.rest.config import RestConfig, content_type_in
from executions.activities.data.rest.paging import Pages
from executions.activities.failures import PermanentError
from executions.activities.remote import require_value
from executions.connectors.errors import OutboundError
from executions.connectors.http.client import send
from executions.connectors.http.messages import Reply, Request
from executions.remote.http_logon import Logon
from executions.wording import seconds_text
from workflows.definition.problems import shorten
from workflows.definition.templates import strings_in
from workflows.definition.values import Json, compact, to_text
from workflows.definition.web import MediaType

MOST_WAITS_IN_A_ROW = 5
SECONDS_WITHOUT_TIMEOUT = 300
"""For each request of a step that has no timeout, so that a silent server cannot stall a run."""

_TURNED_AWAY = (501, 503, 505)
"""Server errors which say that the request was not taken on. After any other, a write may have happened."""

_SAFE_IN_A_KEY = "!\"#$&'()*+,/:;<=>?@[\\]^`{|}"
_AROUND_THE_ADDRESS = re.compile(r"(?<=://)[^/?#]*@|[?#].*", re.DOTALL)


class Call:
    def __init__(self, config: RestConfig, step: StepContext) -> None:
        self._config, self._step = config, step
        saved = step.state or {"waits": 0, "pages": {}}
        self._waits: int = saved["waits"]
        self._pages = Pages(**saved["pages"])
        self._pages.items = list(self._pages.items)
        self._logon: Logon | None = None
        # Masked first, since a secret may be the whole URL. Keys are often in the query.
        self.subject = f"{config.method} {_AROUND_THE_ADDRESS.sub('', step.mask(config.url))}"

    def outcome(self) -> Outcome:
        require_value(self._step, "method")
        _require_no_lost_field(self._config, self._step)
        config, pages = self._config, self._pages
        first = self._first_request()
        while True:
            try:
                reply = self._send(pages.request(first))
            except OutboundError as error:
                error.was_sent |= pages.count > 0
                raise
            # A list that breaks off is no answer, whatever the status.
            if not (reply.is_success or (config.accepts(reply.status) and not pages.count)):
                return self._wait_or_fail(reply)
            line = status_line(reply.status)
            if config.pagination == "none":
                content = Content.of(reply, config.encoding)
                output = f"{line}\n{content.text or content.problem}"
                start = len(line) + 1 if isinstance(content.data, dict | list) else None
                return Done(
                    output, self._params(reply), content.data, withheld=content.withheld, data_starts_at=start
                )
            if reply.is_success:
                pages.add(reply, first, config, self._step.result_limit)
                self._waits = 0
            if not pages.next_url:
                params = self._params(reply) | {"pages": pages.count}
                return Done(f"{line}\n{compact(pages.items)}", params, pages.items)

    def _params(self, reply: Reply) -> dict[str, Json]:
        return {"statusCode": reply.status, "responseHeaders": dict(reply.headers)}

    def _first_request(self) -> Request:
        request, step = self._config.request(), self._step
        if step.once_key:
            # Percent-encoded, which keeps different keys different.
            key = quote(step.once_key, _SAFE_IN_A_KEY, errors="surrogatepass")
            request = request.with_defaults({"Idempotency-Key": key})
        if to_text(step.node.config.get("credentialId")).strip():
            self._logon = Logon(self._config, request, step)
            return self._logon.request
        return request

    def _send(self, request: Request) -> Reply:
        def call(signed: Request) -> Reply:
            return send(
                signed,
                seconds=None if self._config.time_limit else SECONDS_WITHOUT_TIMEOUT,
                stop=step.stop,
                most_bytes=step.result_limit,
                make_room=step.make_room,
                # The author who accepts a redirect wants to see it.
                is_answer=self._config.accepts,
                before_sending=step.stop.check if request.reads_only else step.before_effect,
            )

        step = self._step
        # The last page's turn must not wait for a logon, whose answer may need it.
        step.make_room(0)
        reply = self._logon.send(request, call) if self._logon else call(request)
        for secret in secrets_in_headers(reply):
            step.hide(secret)
        return reply

    def _wait_or_fail(self, reply: Reply) -> Wait | Failed:
        config, line = self._config, status_line(reply.status)
        seconds = retry_after_seconds(reply, self._step.now) if reply.status in (429, 503) else None
        if seconds is None or not config.max_retry_after_seconds or self._may_have_acted(reply):
            return self._failure(reply)
        if seconds > config.max_retry_after_seconds:
            note = f"The server asks to wait {seconds_text(seconds)}, more than maxRetryAfterSeconds."
            return self._failure(reply, note)
        if self._waits >= MOST_WAITS_IN_A_ROW:
            return self._failure(reply, f"The server still asks to wait, after {MOST_WAITS_IN_A_ROW} waits.")
        return Wait(
            f"The server answered {line} and asks to wait {seconds_text(seconds)}.",
            {"waits": self._waits + 1, "pages": vars(self._pages)},
            self._step.now + timedelta(seconds=seconds),
        )

    def _may_have_acted(self, reply: Reply) -> bool:
        return self._step.effect_began and (
            reply.status >= 500 or reply.request.method != self._config.method
        )

    def _failure(self, reply: Reply, note: str = "") -> Failed:
        step, page, line = self._step, self._pages.count + 1, status_line(reply.status)
        content, kind = Content.of(reply, self._config.encoding), Failure.TRANSIENT
        if self._logon and self._logon.was_denied:
            note, kind = self._logon.denial, Failure.PERMANENT
        elif reply.is_write_sent_elsewhere:
            target = _AROUND_THE_ADDRESS.sub("", step.mask(reply.headers.get("location", "")))
            kind = Failure.UNKNOWN
            note = (
                f"The write was redirected to '{target}', so its outcome is unknown. Correct the URL, "
                f"or list {reply.status} in acceptStatus if that is how this server confirms."
            )
        elif step.effect_began and reply.status >= 500 and reply.status not in _TURNED_AWAY:
            note, kind = (
                "The server may have acted before it failed, so the outcome is unknown.",
                Failure.UNKNOWN,
            )
        # Output and error count against the limit together.
        is_short = len(reply.body) < step.result_limit // 4
        body = content.problem or (content.text.strip() if is_short else "The body is in the output.")
        head = f"{self.subject} answered {line}{f' for page {page}' if page > 1 else ''}"
        return Failed(
            "\n".join(filter(None, [f"{head}: {body}" if body else f"{head}.", note])),
            kind,
            output=f"{line}\n{content.text or content.problem}",
            # Whoever sees a 404 takes it for "there is no such list", which a later page does not say.
            params={} if page > 1 else self._params(reply),
            data=content.data,
            in_doubt=self._may_have_acted(reply) or (step.effect_began and page > 1),
            withheld=content.withheld,
        )


def _require_no_lost_field(config: RestConfig, step: StepContext) -> None:
    """A query or form cannot say null or `[]`, and a request that lacks a filter may hit everything."""
    is_form = MediaType.of(content_type_in(config.headers)).form in ("form", "multipart")
    for key in ("query", "body") if is_form else ("query",):
        written = step.node.config.get(key)
        for field, text in strings_in(written, f"config.{key}"):
            for each in step.placeholders(text):
                holds_fields = text is written and isinstance(each.value, dict)
                values = each.value.values() if holds_fields else [each.value]
                if each.written == text and "??" not in text and any(map(_is_left_out, values)):
                    raise PermanentError(
                        f"{field}: {shorten(text)} gives null or an empty list, so the request would lack "
                        "a field. Add ?? null if it is to be sent without it."
                    )


def _is_left_out(value: Json) -> bool:
    return value is None or (isinstance(value, list) and all(item is None for item in value))
