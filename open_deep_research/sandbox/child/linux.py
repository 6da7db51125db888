"""The kernel's own confinement: Landlock for files, and a seccomp filter for what Landlock does not cover."""

import ctypes
import errno
import os
import signal
import stat
import struct
import sys

ABI_WITH_SCOPES = 6

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 1 << 1, 1 << 2, 1 << 3, 1 << 14
_MAKE_DEVICE = 1 << 6 | 1 << 11
_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 22, 36, 38

# Each system call has two numbers, in the order of these architectures. None: it has no such call.
_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_Calls = dict[str, tuple[int, int | None]]
_REFUSED: _Calls = {
    # Every kind of socket, whatever the Landlock ABI; io_uring could open one too.
    "socket": (41, 198), "connect": (42, 203), "bind": (49, 200), "io_uring_setup": (425, 425),
    # Leaving the process group, which is how subprocesses are found and killed.
    "setsid": (112, 157), "setpgid": (109, 154),
    # What all of a user's processes share.
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219),
    "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195),
    "semget": (64, 190), "semop": (65, 193), "semctl": (66, 191), "semtimedop": (220, 192),
    "msgget": (68, 186), "msgsnd": (69, 189), "msgrcv": (70, 188), "msgctl": (71, 187),
    "mq_open": (240, 180), "mq_unlink": (241, 181),
    "setpriority": (141, 140), "ioprio_set": (251, 30), "inotify_add_watch": (254, 27), "fanotify_init": (300, 262),
    # Files outside, in ways that Landlock does not see, or not before ABI 3.
    "truncate": (76, 45), "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "chown": (92, None), "lchown": (94, None), "fchown": (93, 55), "fchownat": (260, 54),
    # Memory that no limit counts, and parts of the kernel that no computation needs.
    "memfd_create": (319, 279), "unshare": (272, 97), "setns": (308, 268), "ptrace": (101, 117), "bpf": (321, 280),
    "perf_event_open": (298, 241), "userfaultfd": (323, 282), "syslog": (103, 116),
}  # fmt: skip
# Landlock does not see these either. They succeed and do nothing, so that `shutil.copy` still works.
_IGNORED: _Calls = {
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
}  # fmt: skip
# Their first argument is a process, which must be this one.
_ON_SELF: _Calls = {
    "prlimit64": (302, 261), "sched_setparam": (142, 118), "sched_setscheduler": (144, 119),
    "sched_setaffinity": (203, 122), "sched_setattr": (314, 274),
}  # fmt: skip
_SOCKETPAIR = (53, 199)
# Calls from here on are newer than this list. Libraries fall back when told that one does not exist.
_FIRST_UNKNOWN_CALL = 447

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT, _SECOND_ARGUMENT = 0, 4, 16, 24
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000
_SOCK_STREAM, _SOCK_TYPE_MASK = 1, 0xF


def adopt_orphans() -> None:
    _call("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def die_with_parent() -> None:
    _call("prctl", _PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def drop_privileges() -> None:
    """Give up every capability for good, which matters when the user is root."""
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("capset", struct.pack("Ii", 0x20080522, 0), bytes(24))


def restrict_files(readable: list[str], writable: list[str]) -> None:
    """Confine files and signals with Landlock."""
    try:
        abi = _call("syscall", _CREATE_RULESET, 0, 0, 1)
    except OSError as error:
        raise OSError(f"this kernel has no Landlock ({error.strerror})") from None
    if abi < ABI_WITH_SCOPES:
        raise OSError(f"Landlock ABI {abi} is too old")
    handled = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(abi, 16)) - 1
    scopes = 0b11 if abi >= ABI_WITH_SCOPES else 0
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


def can_filter_system_calls() -> bool:
    return os.uname().machine in _ARCHITECTURES and sys.maxsize > 2**32


def filter_system_calls() -> None:
    machine = os.uname().machine
    if not can_filter_system_calls():
        raise OSError(f"there is no system call filter for this Python on {machine}")
    column = list(_ARCHITECTURES).index(machine)
    allow, refuse = _op(_RETURN, _ALLOW), _op(_RETURN, _ERRNO | errno.EPERM)
    only_self = [_op(_LOAD, _FIRST_ARGUMENT), *_when(0, [allow]), *_when(os.getpid(), [allow]), refuse]
    # asyncio needs a pair of stream sockets. One of a datagram pair could send to any address.
    only_streams = [_op(_LOAD, _SECOND_ARGUMENT), _op(_AND, _SOCK_TYPE_MASK), *_when(_SOCK_STREAM, [allow]), refuse]

    program = [_op(_LOAD, _ARCHITECTURE), _op(_IF_EQUAL, _ARCHITECTURES[machine], 1, 0), refuse, _op(_LOAD, _NUMBER)]
    program += [_op(_IF_AT_LEAST, _FIRST_UNKNOWN_CALL, 0, 1), _op(_RETURN, _ERRNO | errno.ENOSYS)]
    program += _when(_SOCKETPAIR[column], only_streams)
    for calls, verdict in ((_REFUSED, [refuse]), (_IGNORED, [_op(_RETURN, _ERRNO)]), (_ON_SELF, only_self)):
        for numbers in calls.values():
            if (number := numbers[column]) is not None:
                program += _when(number, verdict)
    program.append(allow)

    instructions = ctypes.create_string_buffer(b"".join(program))
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("prctl", _PR_SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(instructions)), 0, 0)


def _op(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, operand)


def _when(value: int, body: list[bytes]) -> list[bytes]:
    return [_op(_IF_EQUAL, value, 0, len(body)), *body]


def _call(function: str, *arguments: int | bytes) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    result: int = getattr(libc, function)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
