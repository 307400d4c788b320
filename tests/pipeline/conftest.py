import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import warm


@pytest.fixture(scope="session", autouse=True)
def warm_stages():
    """Put a `python` on the path that starts stages quickly. `environment=FRESH` gives the real one."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        command = [sys.executable, warm.__file__, f"{folder}/socket"]
        python = Path(folder) / "python"
        python.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        python.chmod(0o700)
        patch.setenv("PATH", folder, prepend=os.pathsep)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            assert server.stdout.readline() == "ready\n"
            yield
            server.terminate()
