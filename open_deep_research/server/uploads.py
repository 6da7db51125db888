"""Files that wait to be attached to a question, under `<output>/uploads/<id>/<name>`."""

import hashlib
import re
import secrets
import shutil
import threading
import time
from pathlib import Path
from typing import BinaryIO

from fastapi import HTTPException

from open_deep_research.accounts.principal import Principal, Right
from open_deep_research.server.shapes import Upload

LARGEST_UPLOAD = 50 * 2**20
_LARGEST_STORE = 2 * 2**30
_MOST_FILES = 2000
_RANDOM_DIGITS = 20
_KEPT_SECONDS = 7 * 24 * 3600


class Uploads:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()

    def keep(self, name: str, content: BinaryIO, size: int, by: Principal) -> Upload:
        if size > LARGEST_UPLOAD:
            raise HTTPException(413, f"An upload may have at most {LARGEST_UPLOAD >> 20} MB")
        upload = Upload(
            upload_id=_id_for(secrets.token_hex(_RANDOM_DIGITS // 2), by), name=_plain_name(name), size=size
        )
        with self._lock:
            sizes = self._prune()
            if sum(sizes) + size > _LARGEST_STORE or len(sizes) >= _MOST_FILES:
                raise HTTPException(429, "The server holds too many uploads: its operator can empty the uploads folder")
            folder = self._folder / upload.upload_id
            try:
                folder.mkdir(parents=True)
                with (folder / upload.name).open("wb") as file:
                    shutil.copyfileobj(content, file)
            except BaseException:
                # Nobody has its id, and it would keep the disk full.
                shutil.rmtree(folder, ignore_errors=True)
                raise
        return upload

    def path(self, upload_id: str, caller: Principal) -> Path:
        may_see = upload_id.isalnum() and (
            caller.may(Right.SEE_ALL) or upload_id == _id_for(upload_id[:_RANDOM_DIGITS], caller)
        )
        for path in self._folder.glob(f"{upload_id}/*") if may_see else ():
            return path
        raise HTTPException(404, f"There is no upload {upload_id}: send the file again")

    def _prune(self) -> list[int]:
        """Remove old uploads, and return the sizes of the others. A run keeps its own copy of what it attached."""
        sizes = []
        for path in list(self._folder.glob(f"{'[0-9a-f]' * 32}/*")):
            status = path.stat()
            if time.time() - status.st_mtime > _KEPT_SECONDS:
                shutil.rmtree(path.parent, ignore_errors=True)
            else:
                sizes.append(status.st_size)
        return sizes


def _id_for(random: str, sender: Principal) -> str:
    """Make an id whose end ties it to its sender, so that no list of senders has to be kept."""
    return (random + hashlib.sha256(f"{random} {sender.user_id}".encode()).hexdigest())[:32]


def _plain_name(name: str) -> str:
    """Make a name that is one part of a path on any system. A long one keeps its end, which holds the suffix."""
    last = re.split(r"[/\\]", name)[-1].encode(errors="replace")[-200:].decode(errors="ignore")
    return re.sub(r'[\x00-\x1f\x7f<>:"|?*]', "_", last).strip(". ") or "upload"
