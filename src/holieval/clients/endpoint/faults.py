"""Why an attempt failed, and what should follow."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Literal

# An error may quote the prompt, so everyday words count only with status 429.
_SPENT = re.compile(r"insufficient_quota|billing_hard_limit|budget_exceeded|credit balance is too low")
_FOR_THE_DAY = re.compile(r"per.?day|daily|insufficient (credits|balance)", re.IGNORECASE)
_QUOTA = re.compile(r"exceeded your current quota|quota.{0,20}(spent|exhausted)", re.IGNORECASE)
_FOR_THE_MINUTE = re.compile(r"per.?minute", re.IGNORECASE)
_TOO_LONG = re.compile(r"context.(length|size|window)|maximum.{0,20}length", re.IGNORECASE)
_FLAGGED = re.compile(r"moderation|flagged|content.(policy|filter)", re.IGNORECASE)
_LOGPROBS = re.compile(r"log.?probs?\b", re.IGNORECASE)
_TIMED_OUT = (408, 504, 524)  # a gateway gave up, and the model behind it may have done the work
_WRONG_KEY = re.compile(r"invalid_api_key|authentication_error")


@dataclass
class Fault(Exception):
    """`retry`: it may pass next time. `slow_down`: so too, with fewer at once. `refused`: this request never will.
    `stop`: none will."""

    message: str
    kind: Literal["retry", "slow_down", "refused", "stop"] = "retry"
    wait: float | None = None
    """The seconds that the server asked for."""
    is_free: bool = False
    """Whether it is sure that the server did no work to charge for."""
    unstreamed: bool = False
    """Whether the next attempt should ask for the reply in one piece."""
    is_late: bool = False
    may_name_a_field: bool = False
    """Whether the request might pass without a field that the message names."""


def from_error(status: int, headers: Mapping[str, str], body: Any) -> Fault:
    """`body` is the reply's JSON, or else its text. An error that came with status 200 may state its own status."""
    error = (body.get("error") or body.get("detail") or body) if isinstance(body, dict) else body
    said = str(error.get("message") or error) if isinstance(error, dict) else str(error)
    text = f"HTTP {status}{' with an error' * (status == 200)}: {said}".removesuffix(": ")
    is_free, wait = status not in (200, *_TIMED_OUT), _retry_after(headers)
    if status == 200 and isinstance(error, dict) and isinstance(error.get("code"), int) and error["code"] >= 400:
        status = error["code"]
    if 300 <= status < 400:
        return Fault(f"HTTP {status}: a redirect, which is never followed. Give the final URL", "stop", None, True)
    is_passing = wait is not None and wait <= 60  # some servers word a limit for the minute as a quota
    is_quota = _QUOTA.search(str(error)) and not _FOR_THE_MINUTE.search(str(error))
    is_limit = status == 429 and not is_passing and (is_quota or _FOR_THE_DAY.search(str(error)))
    if status == 402 or is_limit or _SPENT.search(str(error)):
        return Fault(f"the quota is spent ({text})", "stop", None, is_free)
    if status == 403 and _FLAGGED.search(str(error)):  # it is this prompt that is forbidden
        return Fault(text, "refused", None, is_free)
    if status in (403, 500, 501) and _LOGPROBS.search(str(error)):  # some turn the field down with these
        return Fault(text, "refused" if status == 403 else "retry", None, is_free, may_name_a_field=is_free)
    if status in (401, 403) or _WRONG_KEY.search(str(error)):
        return Fault(f"the key is wrong or missing ({text})", "stop", None, is_free)
    if status in (404, 405):
        return Fault(f"there is no such model or route ({text}). Check the name and the URL", "stop", None, is_free)
    if status == 429:
        return Fault(text, "slow_down", wait, is_free)
    is_refused = 400 <= status < 500 and status not in (408, 409, 424, 425)
    if is_too_long := is_refused and bool(_TOO_LONG.search(str(error))):
        text += " (give a tokenizer and max_length, and prompts are made to fit)"
    if advice := headers.get("x-should-retry"):
        is_refused = advice == "false"
    may_name_a_field = is_refused and is_free and not is_too_long
    return Fault(text, "refused" if is_refused else "retry", wait, is_free, may_name_a_field=may_name_a_field)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    with suppress(ValueError):
        return max(parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time(), 0.0)
    return None
