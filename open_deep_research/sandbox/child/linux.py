"""The kernel's own confinement: Landlock for files, and a seccomp filter for what Landlock does not cover."""

import ctypes
import os
import signal
import stat
import struct

from . import seccomp

_ABI_WITH_SCOPES = 6
_SCOPE_SOCKETS_AND_SIGNALS = 0b11
_CAPABILITY_VERSION = 0x20080522

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 14
_MAKE_DEVICE = 1 << 6 | 1 << 11
_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 22, 36, 38


def adopt_orphans() -> None:
    _call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def landlock_abi() -> int:
    try:
        return _call("syscall", _CREATE_RULESET, 0, 0, 1)
    except OSError as error:
        raise OSError(f"this kernel has no Landlock ({error.strerror})") from None


def confine(readable: list[str], writable: list[str], abi: int) -> None:
    """Confine this process and its descendants for good, using what Landlock offers at `abi`."""
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _restrict_files(readable, writable, abi)
    # Give up every capability, which matters when the user is root.
    _call("capset", struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))
    install_filter(seccomp.program(signals_confined=abi >= _ABI_WITH_SCOPES))


def _restrict_files(readable: list[str], writable: list[str], abi: int) -> None:
    # Each ABI knows a few more rights than the one before.
    handled = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(abi, 16)) - 1
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if abi >= _ABI_WITH_SCOPES else 0
    attributes = struct.pack("QQQ", handled, 0, scopes)
    ruleset = _call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
    for paths, rights in ((readable, _EXECUTE | _READ_FILE | _READ_DIR), (writable, ~(_EXECUTE | _MAKE_DEVICE))):
        for path in paths:
            target = os.open(path, os.O_PATH)
            is_folder = stat.S_ISDIR(os.fstat(target).st_mode)
            possible = handled if is_folder else handled & (_EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE)
            _call("syscall", _ADD_RULE, ruleset, 1, struct.pack("=Qi", rights & possible, target), 0)
            os.close(target)
    _call("syscall", _RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def install_filter(program: list[bytes]) -> None:
    instructions = ctypes.create_string_buffer(b"".join(program))
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("prctl", _PR_SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(instructions)), 0, 0)


def _call(function: str, *arguments: int | bytes) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    result: int = getattr(libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
