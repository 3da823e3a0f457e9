"""A run as OpenTelemetry traces, by the conventions for generative AI, version 1.41.

Each unit of work, such as one respondent or one task, is a trace. Ids depend on the run alone.
"""

import itertools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from townhall.core.errors import CallFailed, InputError
from townhall.core.events.base import Event
from townhall.core.events.common import Called, Joined, public_path
from townhall.core.events.teams import Used
from townhall.core.extras import require
from townhall.core.model import Call
from townhall.core.text import digest
from townhall.journal.reader import UNIT, EventReader, Exchange
from townhall.models.remote.providers import PROVIDERS
from townhall.models.remote.tooling import read_spelt

CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_PROVIDERS = {"azure": "azure.ai.openai", "gemini": "gcp.gemini", "server": "openai"}
_FINISHES = {"whole": "stop", "cut off": "length", "refused": "content_filter"}
_BATCH = 256


@dataclass
class TraceSpan:
    name: str
    attributes: dict[str, Any]
    start: float
    end: float
    trace: int = 0
    id: int = 0
    parent: int = 0


def spans(tape: EventReader, *, content: bool) -> Iterator[TraceSpan]:
    head, title = tape.head, tape.head.study.get("title") or tape.head.study["kind"]
    everyone = (event for _, event in tape.events([Joined]) if isinstance(event, Joined))
    aliases = {person.person: person.alias for person in everyone if person.alias}
    for position, placed in itertools.groupby(
        tape.events([Called, Used]), lambda it: it[0] // UNIT
    ):
        if not (inner := list(_inner(tape, [it for _, it in placed], content, aliases))):
            continue
        trace = digest(head.fingerprint.hex(), head.started, position)
        workflow = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": title}
        start, end = min(it.start for it in inner), max(it.end for it in inner)
        root = TraceSpan(f"invoke_workflow {title}", workflow, start, end)
        for number, it in enumerate([root, *inner]):
            it.trace, it.parent = int.from_bytes(trace), root.id
            it.id = int.from_bytes(digest(trace.hex(), number)[:8])
            yield it


def _inner(
    tape: EventReader, events: Sequence[Event], content: bool, aliases: Mapping[str, str]
) -> Iterator[TraceSpan]:
    """A tool's time is not recorded, so its span is an instant after the call that asked for it."""
    now = 0.0
    for it in events:
        if isinstance(it, Called) and (exchange := tape.exchange(it)):
            yield (span := _call(it, exchange, content, aliases))
            now = span.end
        elif isinstance(it, Used) and now:
            told = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": it.tool}
            told |= {"gen_ai.agent.name": it.agent}
            told |= {"error.type": it.outcome} if it.outcome != "ok" else {}
            if content:
                told["gen_ai.tool.call.arguments"] = _json(it.arguments)
                told["gen_ai.tool.call.result"] = it.result
            yield TraceSpan(f"execute_tool {it.tool}", told, now, now)


def _call(
    called: Called, exchange: Exchange, content: bool, aliases: Mapping[str, str]
) -> TraceSpan:
    form, result, usage = exchange.form, exchange.result, called.usage
    provider, _, model = form["model"].partition(":")
    if provider not in (*PROVIDERS, "server"):
        provider, model = "llama.cpp" if "@" in form["model"] else "custom", form["model"]
    operation, receipt = "chat" if exchange.messages else "embeddings", result.get("receipt", {})
    told: dict[str, Any] = {
        "gen_ai.operation.name": operation,
        "gen_ai.provider.name": _PROVIDERS.get(provider, provider),
        "gen_ai.request.model": (model := result.get("model") or model),
        "gen_ai.usage.input_tokens": usage.prompt_tokens,
        "townhall.path": public_path(called.path, aliases),
        "townhall.retries": len(receipt.get("retries", ())),
    }
    told |= {} if usage.cost is None else {"townhall.cost": usage.cost}
    if exchange.messages:
        finish = "tool_call" if exchange.calls else _FINISHES[result.get("finish", "whole")]
        told |= {
            "gen_ai.request.temperature": float(form["temperature"]),
            "gen_ai.request.max_tokens": form["max_tokens"],
            "gen_ai.usage.output_tokens": usage.reply_tokens,
            "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
            "gen_ai.response.finish_reasons": [finish],
        }
        told |= {"gen_ai.request.stop_sequences": form["stop"]} if form["stop"] else {}
        told |= {"gen_ai.output.type": "json"} if form["schema"] else {}
        told |= _content(exchange, finish) if content else {}
    start = receipt.get("started", 0)
    return TraceSpan(f"{operation} {model}", told, start, start + receipt.get("seconds", 0))


def _content(exchange: Exchange, finish: str) -> dict[str, str]:
    inputs: list[dict[str, Any]] = []
    calls: Sequence[Call] = ()
    for role, words in exchange.messages:
        if calls:
            parts = [{"type": "tool_call_response", "response": words}]
            role, calls = "tool", ()
        else:
            calls = read_spelt(words)[1] if role == "assistant" and exchange.form["tools"] else ()
            parts = _parts(words, calls)
        inputs.append({"role": role, "parts": parts})
    parts = _parts(exchange.result.get("text", _json(dict(exchange.chances))), exchange.calls)
    output = {"role": "assistant", "parts": parts, "finish_reason": finish}
    return {"gen_ai.input.messages": _json(inputs), "gen_ai.output.messages": _json([output])}


def _parts(text: str, calls: Sequence[Call]) -> list[dict[str, Any]]:
    made = [{"type": "tool_call", "name": it.tool, "arguments": it.arguments} for it in calls]
    return made or [{"type": "text", "content": text}]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def send(tape: EventReader, address: str) -> int:
    """Send them to a collector's address for OTLP over HTTP, and give the number of spans."""
    if not address.startswith(("http://", "https://")):
        raise InputError("--traces takes a collector's address, like http://localhost:4318.")
    require(
        "--traces",
        "opentelemetry.exporter.otlp.proto.http",
        install="opentelemetry-exporter-otlp-proto-http",
    )
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import ReadableSpan
    from opentelemetry.sdk.trace.export import SpanExportResult
    from opentelemetry.sdk.util.instrumentation import InstrumentationScope
    from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode

    resource = Resource({"service.name": os.environ.get("OTEL_SERVICE_NAME", "townhall")})

    def readable(it: TraceSpan) -> ReadableSpan:
        return ReadableSpan(
            it.name,
            SpanContext(it.trace, it.id, is_remote=False),
            SpanContext(it.trace, it.parent, is_remote=False) if it.parent else None,
            resource,
            it.attributes,
            kind=SpanKind.CLIENT if "gen_ai.provider.name" in it.attributes else SpanKind.INTERNAL,
            status=Status(StatusCode.ERROR if "error.type" in it.attributes else StatusCode.UNSET),
            start_time=round(it.start * 1e3) * 10**6,
            end_time=round(it.end * 1e3) * 10**6,
            instrumentation_scope=InstrumentationScope("townhall"),
        )

    exporter = OTLPSpanExporter(address.rstrip("/").removesuffix("/v1/traces") + "/v1/traces")
    made, sent = (
        map(readable, spans(tape, content=os.environ.get(CONTENT, "").lower() == "true")),
        0,
    )
    while batch := list(itertools.islice(made, _BATCH)):
        if exporter.export(batch) is not SpanExportResult.SUCCESS:
            raise CallFailed(f"The collector took {sent:,} spans and no more. Check its address.")
        sent += len(batch)
    return sent
