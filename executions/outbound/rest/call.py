"""One entry into a restApi step: its requests, until it has an answer or must wait."""

from dataclasses import replace
from datetime import timedelta
from urllib.parse import quote

from executions.activities.contract import Done, Failed, Failure, Outcome, StepContext, Wait
from executions.outbound.errors import OutboundError
from executions.outbound.http import Reply, Request, send
from executions.outbound.rest.answers import json_of, retry_after_seconds, status_line
from executions.outbound.rest.config import RestConfig
from executions.outbound.rest.logon import Logon
from executions.outbound.rest.paging import Pages
from executions.wording import seconds_text
from workflows.definition.values import compact, to_text

MOST_WAITS_IN_A_ROW = 5
SECONDS_WITHOUT_TIMEOUT = 300
"""For each request of a step that has no timeout, so that a silent server cannot stall a run."""

_SAFE_IN_A_KEY = "!\"#$&'()*+,/:;<=>?@[\\]^`{|}"


class Call:
    def __init__(self, config: RestConfig, step: StepContext) -> None:
        self._config, self._step = config, step
        saved = step.state or {"waits": 0, "pages": {}}
        self._waits: int = saved["waits"]
        self._pages = Pages(**saved["pages"])
        self._pages.items = list(self._pages.items)
        self._logon: Logon | None = None

    def outcome(self) -> Outcome:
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
            line, params = status_line(reply.status), {"statusCode": str(reply.status)}
            if config.pagination == "none":
                text = reply.text
                return Done(f"{line}\n{text}", params, json_of(text))
            if reply.is_success:
                pages.add(reply, first, config, self._step.result_limit)
                self._waits = 0
            if not pages.next_url:
                return Done(
                    f"{line}\n{compact(pages.items)}", params | {"pages": str(pages.count)}, pages.items
                )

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
                # The author who accepts a redirect wants to see it.
                is_answer=self._config.accepts,
                before_sending=step.stop.check if request.reads_only else step.before_effect,
            )

        step = self._step
        return self._logon.send(request, call) if self._logon else call(request)

    def _wait_or_fail(self, reply: Reply) -> Wait | Failed:
        config, line, text = self._config, status_line(reply.status), reply.text
        writes = self._step.effect_began
        may_have_acted = writes and (reply.status >= 500 or reply.request.method != config.method)
        seconds = retry_after_seconds(reply, self._step.now) if reply.status in (429, 503) else None
        note = ""
        if seconds is not None and config.max_retry_after_seconds and not may_have_acted:
            if seconds > config.max_retry_after_seconds:
                note = f"The server asks to wait {seconds_text(seconds)}, more than maxRetryAfterSeconds."
            elif self._waits >= MOST_WAITS_IN_A_ROW:
                note = f"The server still asks to wait, after {MOST_WAITS_IN_A_ROW} waits."
            else:
                return Wait(
                    f"The server answered {line} and asks to wait {seconds_text(seconds)}.",
                    {"waits": self._waits + 1, "pages": vars(self._pages)},
                    self._step.now + timedelta(seconds=seconds),
                )
        elif self._pages.count:
            note = f"Page {self._pages.count + 1} failed with {line}."
        # Output and error count against the limit together.
        error = text if text.strip() and len(reply.body) < self._step.result_limit // 4 else line
        failed = Failed(
            f"{error}\n{note}" if note else error,
            output=f"{line}\n{text}",
            # Whoever sees a 404 takes it for "there is no such list", which a later page does not say.
            params={} if self._pages.count else {"statusCode": str(reply.status)},
            data=json_of(text),
            in_doubt=may_have_acted or (writes and self._pages.count > 0),
        )
        if self._logon and self._logon.was_denied:
            return replace(failed, error=f"{error}\n{self._logon.denial}", kind=Failure.PERMANENT)
        return failed
