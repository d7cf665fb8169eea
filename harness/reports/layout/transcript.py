"""The blocks that show a call as a transcript, and those that show one request as it was sent."""

from harness.ledger.calls import CallRow
from harness.reports.layout.long_text import SHORT_LINES, Length, json_as_text, readable, text_blocks
from harness.reports.layout.spend import describe_tokens
from harness.reports.page import Block, Fact, Facts, Listing, NoteBlock, RequestIdCell, Section, Table
from harness.reports.phrases import describe_moment, exact_dollars, percent
from harness.reports.views.messages import Reply, ToolUse, read_reply
from harness.reports.views.transcript import Exchange, Incident, RoleCall, Transcript
from harness.spend.money import dollars
from harness.text import counted, one_line

_SHORT_ANSWER_LINES = 60
_MAX_CELL_CHARACTERS = 60
_INCIDENTS = {
    "fallback": "Fell back {}",
    "restart": "The work goes on in a new conversation, after: {}",
    "out_of_money": "The call ran out of money: {}",
}


def transcript_blocks(transcript: Transcript, length: Length) -> list[Block]:
    """Lay out a call: its totals, its brief, each request in turn, and what each cost."""
    call = transcript.call
    blocks: list[Block] = [Facts(_call_facts(transcript))]
    if transcript.brief is None:
        blocks.append(NoteBlock("Its prompt and replies have been pruned."))
    else:
        blocks += text_blocks("System prompt", transcript.brief.system, length, lines=3)
        blocks += text_blocks("Brief", transcript.brief.user, length)
    if len(transcript.exchanges) < len(call.requests):
        blocks.append(NoteBlock(f"Only its latest {len(transcript.exchanges)} requests follow."))
    for exchange in transcript.exchanges:
        blocks += map(_incident_note, exchange.before)
        blocks.append(_exchange_section(exchange, length))
        blocks += map(_incident_note, exchange.after)
    if transcript.answer and not _shows_answer(transcript.exchanges[-1]):
        blocks += text_blocks("Answer", json_as_text(transcript.answer), length, _SHORT_ANSWER_LINES)
    blocks.append(_requests_table(transcript))
    if length != "folded":
        raw = "harness show REQUEST --raw gives one request as it was sent, and its raw reply."
        blocks.append(NoteBlock(f"--full gives every text whole. {raw}" if length == "short" else raw))
    return blocks


def raw_blocks(request: CallRow, body: str | None, reply: str | None, length: Length) -> list[Block]:
    """Lay out one request as it was sent, with its reply as it came. In HTML, both are first spelled out."""
    facts = [
        Fact("Step", f"{request.step} of run {request.run_id}, at {describe_moment(request.at)}"),
        *_request_facts(request),
    ]
    if body is None:
        return [Facts(facts), NoteBlock("Its prompt and reply have been pruned.")]
    if length != "folded":
        return [Facts(facts), Listing("Raw request", body), Listing("Raw reply", reply or "There was none.")]
    blocks: list[Block] = [Facts(facts)]
    if reply is None:
        blocks.append(NoteBlock("It has no reply."))
    else:
        blocks += _reply_blocks(read_reply(reply), length)
        blocks.append(Section("The reply exactly as it came", [Listing("", reply)], folded=True))
    blocks.append(Listing("Request", readable(body)))
    return [*blocks, Section("The request exactly as it was sent", [Listing("", body)], folded=True)]


def describe_cost(call: RoleCall) -> str:
    cost = dollars(call.known_cost)
    if call.cost is not None:
        return cost
    return f"{cost}, and an unknown amount" if call.known_cost else "unknown"


def _call_facts(transcript: Transcript) -> list[Fact]:
    call = transcript.call
    first = call.first
    size = counted(len(call.requests), "request")
    if call.turns:
        size = f"{counted(call.turns, 'turn')}, {size}"
    if call.faults:
        size += f", of which {len(call.faults):,} failed"
    bases = ", ".join(dict.fromkeys(request.basis for request in call.requests))
    answer = "none" if transcript.answer is None else str(transcript.answer.get("decision", "given"))
    return [
        Fact("Step", f"{first.step} of run {first.run_id}, at {describe_moment(first.at)}"),
        Fact("Link", ", then ".join(call.links)),
        Fact("Took", size),
        Fact("Tokens", _describe_usage(call)),
        Fact("Cost", f"{describe_cost(call)} ({bases})"),
        Fact("Answer", answer),
    ]


def _exchange_section(exchange: Exchange, length: Length) -> Section:
    request = exchange.request
    title = f"Turn {request.turn}, request {request.id}" if request.turn else f"Request {request.id}"
    return Section(title, [Facts(_request_facts(request)), *_reply_blocks(exchange.reply or Reply(), length)])


def _reply_blocks(reply: Reply, length: Length) -> list[Block]:
    blocks = text_blocks("Reasoning", reply.reasoning, length, lines=3)
    blocks += text_blocks("Reply", readable(reply.text), length, _SHORT_ANSWER_LINES)
    for use in reply.tools:
        blocks += _tool_blocks(use, length)
    return blocks


def _request_facts(request: CallRow) -> list[Fact]:
    link = request.link
    if request.answered_by not in (None, request.model):
        link += f", answered by {request.answered_by}"
    if request.attempt > 1:
        link += f", attempt {request.attempt}"
    cost = f"{describe_cost(RoleCall([request]))} ({request.basis})"
    if request.basis != "released":
        cost += f", for {_describe_usage(request)}"
    facts = [Fact("Link", link), Fact("Cost", cost)]
    return [*facts, Fact("Fault", request.fault)] if request.fault else facts


def _tool_blocks(use: ToolUse, length: Length) -> list[Block]:
    lines = _SHORT_ANSWER_LINES if use.name == "finish" else SHORT_LINES
    title = f"Calls {one_line(use.name, _MAX_CELL_CHARACTERS)}"
    blocks = text_blocks(title, readable(use.arguments) or "(no arguments)", length, lines)
    if use.result is not None:
        blocks += text_blocks("Error" if use.is_error else "Result", use.result or "(empty)", length)
    return blocks


def _incident_note(incident: Incident) -> NoteBlock:
    return NoteBlock(_INCIDENTS[incident.kind].format(one_line(incident.detail)), is_warning=True)


def _shows_answer(last: Exchange) -> bool:
    """Whether the last reply is the answer. An agent CLI's changes, for one, are not in any reply."""
    reply = last.reply or Reply()
    return bool(reply.text and not reply.tools) or any(use.name == "finish" for use in reply.tools)


def _requests_table(transcript: Transcript) -> Table:
    call = transcript.call
    rows: list[CallRow | RoleCall] = [*(exchange.request for exchange in transcript.exchanges), call]
    costs = [*(exchange.request.cost_nanos for exchange in transcript.exchanges), call.cost]
    amounts = exact_dollars([cost or 0 for cost in costs])
    columns = {
        "Request": [*(RequestIdCell(exchange.request.id) for exchange in transcript.exchanges), "Total"],
        "Turn": [*(str(exchange.request.turn or "") for exchange in transcript.exchanges), ""],
        "Did": [*map(_describe_action, transcript.exchanges), ""],
        "Tokens in": [describe_tokens(row.input_tokens) for row in rows],
        "Cached": [_cached_share(row) for row in rows],
        "Tokens out": [describe_tokens(row.output_tokens) for row in rows],
        "Cost": ["unknown" if cost is None else amount for cost, amount in zip(costs, amounts, strict=True)],
    }
    if not call.turns:
        del columns["Turn"]
    *body, total = zip(*columns.values(), strict=True)
    numbers = ["Turn", "Tokens in", "Cached", "Tokens out", "Cost"]
    return Table("Requests", list(columns), body, numbers=numbers, total=total)


def _describe_action(exchange: Exchange) -> str:
    if exchange.request.fault:
        return "failed"
    if exchange.reply is None:
        return "in flight" if exchange.request.basis == "held" else ""
    return one_line(", ".join(use.name for use in exchange.reply.tools), _MAX_CELL_CHARACTERS) or "replied"


def _describe_usage(usage: CallRow | RoleCall) -> str:
    if usage.input_tokens is None and usage.output_tokens is None:
        return "an unknown number of tokens"
    cached = f" ({_cached_share(usage)} cached)" if usage.cache_read_tokens else ""
    tokens_in = describe_tokens(usage.input_tokens)
    return f"{tokens_in} tokens in{cached} and {describe_tokens(usage.output_tokens)} out"


def _cached_share(usage: CallRow | RoleCall) -> str:
    if usage.cache_read_tokens is None or usage.input_tokens is None:
        return "-"
    return percent(usage.cache_read_tokens, usage.input_tokens)
