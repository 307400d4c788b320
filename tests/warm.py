"""Fork stages from a process that has imported the libraries, which otherwise takes half of the tests' time.

None of our own code is loaded beforehand, so a stage still runs its study's copy.
`warm.py ADDRESS` serves, and `warm.py ADDRESS ARGUMENTS...` stands in for `python ARGUMENTS...`.
"""

import gc
import json
import multiprocessing
import os
import runpy
import socket
import socketserver
import sys
from importlib import import_module
from pathlib import Path

LIBRARIES = ("timm", "cv2", "pandas", "pydantic", "scipy.stats", "sklearn.metrics", "statsmodels.stats.api")
STREAMS = [0, 1, 2]


def run_stage(streams, folder, environment, arguments):
    for stream, number in zip(streams, STREAMS, strict=True):
        os.dup2(stream, number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[0], sys.argv = folder, arguments
    runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)


class Stage(socketserver.StreamRequestHandler):
    def handle(self):
        _, streams, *_ = socket.recv_fds(self.request, 1, len(STREAMS))
        request = json.loads(self.rfile.readline())
        stage = multiprocessing.get_context("fork").Process(target=run_stage, args=(streams, *request))
        stage.start()
        stage.join()
        self.wfile.write(str(stage.exitcode).encode())


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    pass


def serve(address):
    for name in LIBRARIES:
        import_module(name)
    gc.freeze()
    with Server(address, Stage) as server:
        print("ready", flush=True)
        server.serve_forever()


def python(address, arguments):
    if not " ".join(arguments).startswith("-m stages."):
        os.execv(sys.executable, [sys.executable, *arguments])
    with socket.socket(socket.AF_UNIX) as server:
        server.connect(address)
        socket.send_fds(server, [b"."], STREAMS)
        server.sendall(json.dumps([str(Path.cwd()), dict(os.environ), arguments[1:]]).encode() + b"\n")
        sys.exit(int(server.recv(16)))


if __name__ == "__main__":
    _, address, *arguments = sys.argv
    if arguments:
        python(address, arguments)
    else:
        serve(address)
