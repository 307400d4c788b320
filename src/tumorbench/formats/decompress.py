"""Decompress DICOM frames in processes of their own, since GDCM aborts its process on some damaged files.

Run as a script, this file is such a process. It imports nothing of ours, so that it starts quickly.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from typing import Any

_idle: list[subprocess.Popen[bytes]] = []  # each ends by itself when this process does


def decompress(syntax: str, frame: bytes, options: dict[str, Any]) -> Any:
    """One frame's pixels. `options` describe it as pydicom's decoders expect."""
    try:
        worker = _idle.pop()
    except IndexError:
        pipe, command = subprocess.PIPE, [sys.executable, "-P", __file__]
        worker = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    assert worker.stdin and worker.stdout
    try:
        pickle.dump((syntax, frame, options), worker.stdin)
        worker.stdin.flush()
        answer = pickle.load(worker.stdout)
    except (EOFError, OSError, pickle.UnpicklingError) as error:
        worker.kill()
        worker.communicate()
        raise ValueError("its compressed pixels are damaged, or do not match its header") from error
    _idle.append(worker)
    if isinstance(answer, str):
        raise ValueError(answer)
    return answer


def _serve() -> None:
    from pydicom.encaps import encapsulate
    from pydicom.pixels import get_decoder

    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a codec prints must not get among the answers
    with suppress(EOFError):
        while True:
            syntax, frame, options = pickle.load(sys.stdin.buffer)
            try:
                answer: Any = get_decoder(syntax).as_array(encapsulate([frame]), index=0, **options)[0]
            except Exception as error:  # each codec fails in its own way
                answer = str(error)
            pickle.dump(answer, answers)
            answers.flush()


if __name__ == "__main__":
    _serve()
