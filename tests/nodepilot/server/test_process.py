import subprocess
import sys

PARENT = """
import subprocess, sys, threading
from nodepilot.server.process import on_end_of_input
ended = threading.Event()
on_end_of_input(ended.set)
child = "import os, sys; print(os.path.samestat(os.fstat(0), os.stat(os.devnull)), repr(sys.stdin.read()))"
subprocess.run([sys.executable, "-S", "-c", child], close_fds=False, timeout=60)
print(ended.is_set(), flush=True)
ended.wait()
"""


def test_children_get_the_null_device_while_a_thread_waits_for_the_end_of_input():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", PARENT], **pipes) as parent:
        assert [parent.stdout.readline(), parent.stdout.readline()] == ["True ''\n", "False\n"]
        parent.stdin.close()
        assert parent.wait(60) == 0
