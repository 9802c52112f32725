"""The system calls that no program may make. Under Docker, the engine's own profile applies as well."""

import errno
from struct import pack

# Each call's number on (x86-64, arm64), from the kernel's unistd headers.
_DENIED = {
    # What would outlive a process.
    "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195),
    "semget": (64, 190), "semop": (65, 193), "semctl": (66, 191), "semtimedop": (220, 192),
    "msgget": (68, 186), "msgsnd": (69, 189), "msgrcv": (70, 188), "msgctl": (71, 187),
    "mq_open": (240, 180), "mq_unlink": (241, 181),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
    # Other processes and other namespaces.
    "ptrace": (101, 117), "process_vm_readv": (310, 270), "process_vm_writev": (311, 271),
    "kcmp": (312, 272), "ioprio_set": (251, 30), "migrate_pages": (256, 238), "move_pages": (279, 239),
    "unshare": (272, 97), "setns": (308, 268), "mount": (165, 40), "umount2": (166, 39),
    "pivot_root": (155, 41), "chroot": (161, 51),
    "name_to_handle_at": (303, 264), "open_by_handle_at": (304, 265),
    # Parts of the kernel that are open to any user, and that Python has no use for.
    "bpf": (321, 280), "perf_event_open": (298, 241), "userfaultfd": (323, 282), "syslog": (103, 116),
    "personality": (135, 92), "fanotify_init": (300, 262), "quotactl": (179, 60), "vmsplice": (278, 75),
    "io_setup": (206, 0),
}  # fmt: skip
# Allowed only where the numbered arguments are 0, which means the caller: never the supervisor.
_ON_ITSELF = {
    "prlimit64": ((302, 261), (0,)),
    "setpriority": ((141, 140), (0, 1)),
    "sched_setparam": ((142, 118), (0,)),
    "sched_setscheduler": ((144, 119), (0,)),
    "sched_setaffinity": ((203, 122), (0,)),
    "sched_setattr": ((314, 274), (0,)),
}
_SOCKET, _SOCKETPAIR, _CLONE = (41, 198), (53, 199), (56, 220)
# From here on, numbers are the same everywhere. Newer calls (io_uring, clone3, the mount API, x32) are
# reported as missing, on which the C library uses older ones. These three stay.
_FIRST_NEW = 424
_NEW_AND_ALLOWED = {"pidfd_send_signal": 424, "pidfd_open": 434, "close_range": 436}

_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}
_AF_UNIX = 1
_NEW_NAMESPACES = 0x7E020000

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16


def _op(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return pack("HBBI", code, skip_if_true, skip_if_false, value)


_ALLOW = _op(_RETURN, 0x7FFF0000)
_REFUSE = _op(_RETURN, 0x00050000 | errno.EPERM)
_MISSING = _op(_RETURN, 0x00050000 | errno.ENOSYS)


def _on(number: int, *body: bytes) -> list[bytes]:
    return [_op(_IF_EQUAL, number, 0, len(body)), *body]


def _require(argument: int, value: int) -> list[bytes]:
    return [_op(_LOAD, _ARGUMENTS_AT + 8 * argument), _op(_IF_EQUAL, value, 1), _REFUSE]


def instructions(machine: str) -> list[bytes]:
    """The filter, in classic BPF."""
    if machine not in _ARCHITECTURES:
        raise SystemExit(f"The sandbox runs on x86_64 and aarch64, and this is {machine}.")
    column, architecture = _ARCHITECTURES[machine]
    ops = [_op(_LOAD, _ARCHITECTURE_AT), _op(_IF_EQUAL, architecture, 1), _MISSING, _op(_LOAD, _NUMBER_AT)]
    for number in _NEW_AND_ALLOWED.values():
        ops += _on(number, _ALLOW)
    ops += [_op(_IF_AT_LEAST, _FIRST_NEW, 0, 1), _MISSING]
    for numbers in _DENIED.values():
        ops += _on(numbers[column], _REFUSE)
    for numbers, arguments in _ON_ITSELF.values():
        ops += _on(numbers[column], *(op for at in arguments for op in _require(at, 0)), _ALLOW)
    # Even a loopback connection leaves state behind (TIME_WAIT) that the next case could meet.
    for numbers in (_SOCKET, _SOCKETPAIR):
        ops += _on(numbers[column], *_require(0, _AF_UNIX), _ALLOW)
    flags = _op(_LOAD, _ARGUMENTS_AT)
    ops += _on(_CLONE[column], flags, _op(_IF_ANY_BIT, _NEW_NAMESPACES, 0, 1), _REFUSE, _ALLOW)
    return [*ops, _ALLOW]
