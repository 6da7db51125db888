"""A system call filter that closes what Landlock, at any ABI, and namespaces leave open."""

import errno
import os
import struct
import sys
from collections.abc import Iterable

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
    # A named pipe would hang a tool that reads it.
    "mknod": (133, None), "mknodat": (259, 33),
    # Memory that no limit counts, and parts of the kernel that no computation needs.
    "memfd_create": (319, 279), "unshare": (272, 97), "setns": (308, 268), "ptrace": (101, 117), "bpf": (321, 280),
    "perf_event_open": (298, 241), "userfaultfd": (323, 282), "syslog": (103, 116),
    "openat2": (437, 437),  # Its flags are out of a filter's sight.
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
_SIGNAL_BY_PID: _Calls = {
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131),
    "rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240),
}  # fmt: skip
# Calls from here on are newer than these lists. Libraries fall back when told that one does not exist.
_FIRST_UNKNOWN_CALL = 447

_SOCK_STREAM, _SOCK_TYPE_MASK = 1, 0xF
_SET_OWNER_FCNTLS = (8, 15)
_SET_OWNER_IOCTLS = (0x8901, 0x8902)
_SET_FILE_FLAGS_IOCTLS = (0x40086602, 0x401C5820)

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_ALLOW, _ERRNO = 0x7FFF0000, 0x00050000


def is_supported() -> bool:
    return os.uname().machine in _ARCHITECTURES and sys.maxsize > 2**32


def program(*, signals_confined: bool) -> list[bytes]:
    """Build the BPF filter. Unless signals are confined otherwise, it lets the process signal only itself."""
    machine = os.uname().machine
    if not is_supported():
        raise OSError(f"there is no system call filter for this Python on {machine}")
    column = list(_ARCHITECTURES).index(machine)
    instructions = [_op(_LOAD, _ARCHITECTURE), _op(_IF_EQUAL, _ARCHITECTURES[machine], 1, 0), _fail(errno.EPERM)]
    instructions += [_op(_LOAD, _NUMBER), _op(_IF_AT_LEAST, _FIRST_UNKNOWN_CALL, 0, 1), _fail(errno.ENOSYS)]
    for calls, verdict in _rules(signals_confined):
        for numbers in calls.values():
            if (number := numbers[column]) is not None:
                instructions += _when(number, verdict)
    return [*instructions, _op(_RETURN, _ALLOW)]


def _rules(signals_confined: bool) -> list[tuple[_Calls, list[bytes]]]:
    allow, refuse = _op(_RETURN, _ALLOW), _fail(errno.EPERM)
    only_self = _by_argument(0, [0, os.getpid()], allow, refuse)
    # Landlock does not check a file opened for neither reading nor writing, nor O_RDONLY | O_TRUNC before ABI 3.
    odd_modes = [os.O_ACCMODE, os.O_ACCMODE | os.O_TRUNC, os.O_TRUNC]
    mode_mask = os.O_ACCMODE | os.O_TRUNC
    rules: list[tuple[_Calls, list[bytes]]] = [
        (_REFUSED, [refuse]),
        (_IGNORED, [_fail(0)]),
        (_ON_SELF, only_self),
        # asyncio needs a pair of stream sockets. One of a datagram pair could send to any address.
        ({"socketpair": (53, 199)}, _by_argument(1, [_SOCK_STREAM], allow, refuse, _SOCK_TYPE_MASK)),
        ({"open": (2, None)}, _by_argument(1, odd_modes, refuse, allow, mode_mask)),
        ({"openat": (257, 56)}, _by_argument(2, odd_modes, refuse, allow, mode_mask)),
        # The owner of a descriptor is sent signals.
        ({"fcntl": (72, 25)}, _by_argument(1, _SET_OWNER_FCNTLS, refuse, allow)),
        ({"ioctl": (16, 29)}, _by_argument(1, _SET_OWNER_IOCTLS + _SET_FILE_FLAGS_IOCTLS, refuse, allow)),
    ]
    if not signals_confined:
        rules += [(_SIGNAL_BY_PID, only_self), ({"pidfd_send_signal": (424, 424)}, [refuse])]
    return rules


def _by_argument(
    index: int, values: Iterable[int], then: bytes, otherwise: bytes, mask: int = 2**32 - 1
) -> list[bytes]:
    tests = [instruction for value in values for instruction in _when(value, [then])]
    return [_op(_LOAD, _ARGUMENTS + 8 * index), _op(_AND, mask), *tests, otherwise]


def _when(value: int, body: list[bytes]) -> list[bytes]:
    return [_op(_IF_EQUAL, value, 0, len(body)), *body]


def _fail(number: int) -> bytes:
    return _op(_RETURN, _ERRNO | number)


def _op(code: int, operand: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, operand)
