"""Claude's rules, which hold on Anthropic's API and on Bedrock alike. Messages are in Anthropic's shape."""

from tests.support.wire.base import require, signature_of

_THINKING = ("thinking", "redacted_thinking")


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def check_conversation(request, issued):
    messages, thinking = request["messages"], request.get("thinking") or {}
    if "budget_tokens" in thinking:
        require(thinking["budget_tokens"] >= 1024, "thinking.budget_tokens: Input should be at least 1024")
        require(
            thinking["budget_tokens"] < request["max_tokens"],
            "`max_tokens` must be greater than `thinking.budget_tokens`.",
        )
    if thinking.get("type") in ("enabled", "adaptive"):
        require(request.get("temperature", 1) == 1, "`temperature` may only be set to 1 when thinking is enabled.")
    require(messages[0]["role"] == "user", 'messages: first message must use the "user" role')
    require(messages[-1]["role"] == "user", "The conversation must end with a user message.")
    _check_pairs(messages)
    for number, message in enumerate(messages):
        blocks = blocks_of(message["content"])
        require(blocks, f"messages.{number}: all messages must have non-empty content")
        for index, block in enumerate(blocks):
            if block["type"] == "text":
                require(block["text"].strip(), "messages: text content blocks must be non-empty")
            elif block["type"] == "thinking":
                require(
                    block.get("signature") == signature_of(_prefix(request, number), block["thinking"]),
                    f"messages.{number}.content.{index}: Invalid `signature` in `thinking` block. "
                    "The block is bound to a different conversation.",
                )
    _check_latest_thinking(request, issued)


def content_of(request, turn, issued):
    """Return a turn's blocks, with its thinking signed."""
    prefix = _prefix(request, len(request["messages"]))
    thinking = [
        {"type": "thinking", "thinking": thought, "signature": signature_of(prefix, thought)}
        for thought in turn.thoughts
    ]
    if turn.redacted:
        thinking.append({"type": "redacted_thinking", "data": signature_of(prefix)})
    if turn.calls:
        issued[turn.calls[0].id] = (prefix, thinking)
    text = [{"type": "text", "text": turn.text}] if turn.text else []
    calls = [{"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments} for call in turn.calls]
    return [*thinking, *text, *calls]


def _check_pairs(messages):
    waiting, seen = [], set()
    for number, message in enumerate(messages):
        blocks = blocks_of(message["content"])
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(set(results) <= set(waiting), f"messages.{number}: unexpected `tool_use_id` in `tool_result` blocks")
        require(
            sorted(block.get("tool_use_id", "") for block in blocks[: len(waiting)]) == sorted(waiting),
            f"messages.{number - 1}: `tool_use` ids were found without `tool_result` blocks immediately after",
        )
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        require(seen.isdisjoint(waiting), f"messages.{number}: `tool_use` ids must be unique")
        seen.update(waiting)


def _check_latest_thinking(request, issued):
    """The thinking of a turn that waits for its results may be left out only if what it was bound to has changed."""
    number = len(request["messages"]) - 2
    blocks = blocks_of(request["messages"][number]["content"])
    first_call = next((block["id"] for block in blocks if block["type"] == "tool_use"), None)
    prefix, thinking = issued.get(first_call, (None, []))
    if prefix == _prefix(request, number):
        require(
            _unmarked(blocks[: len(thinking)]) == thinking,
            f"messages.{number}: `thinking` blocks in the latest assistant message cannot be modified.",
        )


def _prefix(request, count):
    """Digest what a signature covers: the system prompt, the tools and the messages before it."""
    messages = [
        [message["role"], [block for block in blocks_of(message["content"]) if block["type"] not in _THINKING]]
        for message in request["messages"][:count]
    ]
    return signature_of(_unmarked([blocks_of(request.get("system", [])), request.get("tools"), messages]))


def _unmarked(value):
    if isinstance(value, list):
        return [_unmarked(each) for each in value]
    if isinstance(value, dict):
        return {name: _unmarked(each) for name, each in value.items() if name != "cache_control"}
    return value
