"""Keeps secrets out of the database: a hash for those that are only compared, encryption for those that are used."""

import base64
import hashlib
import secrets
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from filelock import FileLock

from open_deep_research.core.credentials import Credentials
from open_deep_research.core.errors import SetupError
from open_deep_research.core.files import write_atomic
from open_deep_research.core.lazy import lazy_property

KEY_VARIABLE = "ODR_SECRET_KEY"
_SHORTEST_KEY = 32


def new_secret(prefix: str = "") -> str:
    return prefix + secrets.token_urlsafe(32)


def digest_of(secret: str) -> str:
    """Hash a whole secret. It has 256 random bits, so it needs neither salt nor a slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class Sealer:
    """Encrypts with `ODR_SECRET_KEY`, or else with a key file that is made when it is first needed."""

    def __init__(self, credentials: Credentials, folder: Path) -> None:
        self._given, self._file = credentials.get(KEY_VARIABLE), folder / "secret.key"
        if self._given and len(self._given) < _SHORTEST_KEY:
            raise SetupError(f"{KEY_VARIABLE} needs {_SHORTEST_KEY} or more random characters")

    def seal(self, text: str) -> str:
        return self._fernet.encrypt(text.encode()).decode()

    def open(self, sealed: str, seconds: int | None = None) -> str | None:
        """Return the text, or None if it was altered, was sealed with another key or is older than `seconds`."""
        try:
            return self._fernet.decrypt(sealed.encode(errors="replace"), seconds).decode()
        except InvalidToken:
            return None

    @lazy_property
    def _fernet(self) -> Fernet:
        key = self._given or self._key_in_file()
        return Fernet(base64.urlsafe_b64encode(bytes.fromhex(digest_of(key))))

    def _key_in_file(self) -> str:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(self._file.with_suffix(".lock")):
            if not self._file.exists():
                self._file.touch(mode=0o600)
            if not (key := self._file.read_text(errors="replace").strip()):
                key = new_secret()
                write_atomic(self._file, f"{key}\n".encode(), durable=True)
        return key
