"""Start local jobs from a process that has imported the libraries already.

Importing torch and transformers takes longer than many a job. A server imports them once and forks
for each job. The job's own command, `through_server`, lends the fork its files and its signals, so
to Snakemake nothing differs. This file imports only the standard library, to be quick itself.
"""

import gc
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

ADDRESS = "SEQREACH_WARM_START"
ANALYSIS = ["seqreach.pipeline.work", "seqreach.report.typeset", "seqreach.report.published"]
ANALYSIS += ["matplotlib.backends.backend_pdf", "pyarrow.parquet"]
MEASURING = [
    "seqreach.stages.cramming.measure",
    "transformers.models.llama.modeling_llama",
    "transformers.models.auto.modeling_auto",
    "transformers.models.auto.tokenization_auto",
]


def start_server(modules: list[str]) -> "subprocess.Popen[bytes]":
    """It ends when the caller does, which closes its standard input."""
    address = Path(tempfile.mkdtemp(prefix="seqreach-"), "socket")  # a folder for this user alone
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(address))
        listener.listen(1024)
        os.environ[ADDRESS] = str(address)
        return subprocess.Popen(
            [sys.executable, __file__, str(listener.fileno()), *modules],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            # No threads may exist at a fork. Each job sets torch's own number.
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONSAFEPATH": "1"},
            start_new_session=True,
        )


def through_server(arguments: list[str]) -> int | None:
    """The job's exit status, or None if there is no server to run it."""
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(os.environ[ADDRESS])
            socket.send_fds(server, [b"!"], [1, 2])
            request = {"arguments": arguments, "folder": str(Path.cwd()), "env": dict(os.environ)}
            server.sendall(json.dumps(request).encode() + b"\n")
            answers = server.makefile()
            pid = int(answers.readline())
        except (KeyError, OSError, ValueError):
            return None
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda number, _: os.kill(pid, number))
        return int(answers.readline() or 128 + signal.SIGKILL)


def _serve(listener: socket.socket, modules: list[str]) -> None:
    try:
        gc.disable()  # collecting during the imports takes a fifth of their time
        for module in modules:
            import_module(module)
        gc.freeze()
        gc.enable()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # ended jobs need no waiting for
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            with listener.accept()[0] as client:
                if os.fork() == 0:
                    listener.close()
                    _be_the_job(client)
    finally:
        shutil.rmtree(Path(os.environ[ADDRESS]).parent, ignore_errors=True)
    os._exit(0)


def _be_the_job(client: socket.socket) -> None:
    status = 1
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for own, lent in enumerate(socket.recv_fds(client, 1, 2)[1], start=1):
            os.dup2(lent, own)
        request = json.loads(client.makefile().readline())
        os.chdir(request["folder"])
        os.environ.update(request["env"])
        client.sendall(f"{os.getpid()}\n".encode())
        threading.Thread(target=_die_with, args=[client], daemon=True).start()
        import_module("seqreach.pipeline.work").main(request["arguments"])
        status = 0
    except SystemExit as stop:
        status = int(stop.code or 0)
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
            client.sendall(f"{status}\n".encode())
        os._exit(status)


def _die_with(client: socket.socket) -> None:
    with suppress(OSError):
        client.recv(1)  # returns only when the job's command has been killed
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
