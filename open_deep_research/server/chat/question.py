"""A chat's messages as a question, with its files and what came before it."""

import re
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from open_deep_research.accounts.principal import Principal
from open_deep_research.core.errors import SetupError
from open_deep_research.core.settings import ChatMessage
from open_deep_research.core.text import cut_middle
from open_deep_research.runs.folder import RunFolder
from open_deep_research.server.chat.attachments import Attachment, address_in, attachment_in
from open_deep_research.server.chat.protocol import Message
from open_deep_research.server.chat.replies import answer_in, run_id_in
from open_deep_research.server.service import Service
from open_deep_research.server.shapes import LONGEST_QUESTION, MOST_UPLOADS

_MESSAGES_KEPT = 20
_LONGEST_MESSAGE = 2000
_INSTRUCTING = ("system", "developer")
# Open WebUI reads attached files itself, and puts excerpts in a template before a message's own words.
_TEMPLATE_START, _EXCERPTS_START, _EXCERPTS_END = "### Task:", "\n<context>", "</context>"
_REPEATED_QUESTION = re.compile(r"\A\s*<user_query>(.*?)</user_query>", re.DOTALL)


@dataclass(frozen=True)
class Question:
    text: str
    files: list[Path]
    conversation: list[ChatMessage]
    earlier: RunFolder | None
    """The latest run of this chat that is still here for its sender. Its sources and files are taken over."""


def question_in(messages: list[Message], service: Service, caller: Principal) -> Question:
    *before, last = [message for message in messages if message.role not in _INSTRUCTING] or messages
    if last.role != "user":
        raise SetupError("The last message must be the user's question")
    text = "\n".join(filter(None, [_split(last)[0], *map(address_in, last.parts)]))
    if not text:
        raise SetupError("The question is empty: say what to find out")
    if len(text) > LONGEST_QUESTION:
        raise SetupError(f"A question may have at most {LONGEST_QUESTION:,} characters: attach a long text as a file")
    instructions = [message for message in messages if message.role in _INSTRUCTING]
    earlier, since = _latest_run(before, service, caller)
    files = _files([*instructions, *before[since:], last], service, caller)
    return Question(text, files, _conversation([*instructions[-_MESSAGES_KEPT:], *before[-_MESSAGES_KEPT:]]), earlier)


def _split(message: Message) -> tuple[str, str]:
    """Return a message's own words, and the excerpts that the client put before them."""
    template, _, rest = message.text.partition(_EXCERPTS_START)
    excerpts, closed, words = rest.rpartition(_EXCERPTS_END)
    if not (closed and template.startswith(_TEMPLATE_START)):
        return message.text, ""
    repeated = _REPEATED_QUESTION.match(words)
    if repeated:
        words = words[repeated.end() :].strip() or (repeated[1] if message.role == "user" else "")
    return words.strip(), excerpts.strip()


def _latest_run(messages: list[Message], service: Service, caller: Principal) -> tuple[RunFolder | None, int]:
    """Return the run, and the position of the first message that it has not seen."""
    for position, message in reversed(list(enumerate(messages, 1))[-_MESSAGES_KEPT:]):
        run_id = run_id_in(message.text) if message.role == "assistant" else None
        folder = service.find(run_id, caller) if run_id else None
        if folder and (result := folder.load_result()) and result.status != "failed":
            return folder, position
    return None, 0


def _files(messages: list[Message], service: Service, caller: Principal) -> list[Path]:
    parts = [part for message in messages for part in message.parts]
    upload_ids = [part.file.file_id for part in parts if part.file and part.file.file_id]
    attachments = list(dict.fromkeys(filter(None, map(attachment_in, parts))))
    if excerpts := "\n\n".join(filter(None, (_split(message)[1] for message in messages))):
        attachments.append(Attachment("excerpts.txt", excerpts.encode()))
    if len(upload_ids) + len(attachments) > MOST_UPLOADS:
        raise SetupError(f"A question may have at most {MOST_UPLOADS} files: send more as one ZIP archive")
    uploads = service.uploads
    files = [uploads.path(each, caller) for each in upload_ids]
    kept = [uploads.keep(each.name, BytesIO(each.content), len(each.content), caller) for each in attachments]
    return files + [uploads.path(upload.upload_id, caller) for upload in kept]


def _conversation(messages: list[Message]) -> list[ChatMessage]:
    conversation = []
    for message in messages:
        role = "system" if message.role == "developer" else message.role
        text = answer_in(message.text) if role == "assistant" else _split(message)[0]
        if text and role in ("system", "user", "assistant"):
            conversation.append(ChatMessage(role=role, content=cut_middle(text, _LONGEST_MESSAGE)))
    return conversation
