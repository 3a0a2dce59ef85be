"""Runs a command under a seccomp listener that hears nothing, so that the command can install none of its own."""

import ctypes
import os
import platform
import struct
import subprocess
import sys

SECCOMP = {"x86_64": 317, "aarch64": 277}[platform.machine()]
PR_SET_NO_NEW_PRIVS, SET_MODE_FILTER, NEW_LISTENER = 38, 1, 8
BPF_RETURN, ALLOW = 6, 0x7FFF0000

libc = ctypes.CDLL(None, use_errno=True)
instructions = ctypes.create_string_buffer(struct.pack("HBBI", BPF_RETURN, 0, 0, ALLOW))
program = struct.pack("HP", 1, ctypes.addressof(instructions))

libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
if libc.syscall(SECCOMP, SET_MODE_FILTER, NEW_LISTENER, program) < 0:
    sys.exit(os.strerror(ctypes.get_errno()))

sys.exit(subprocess.run(sys.argv[1:], check=False).returncode)
