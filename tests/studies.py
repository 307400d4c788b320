"""Drive a study through the real `dvc`."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import yaml

# Every stage as a new process of the real Python, as users run it.
FRESH = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def call(folder, *command, succeeds=True, environment=None):
    done = subprocess.run(
        [str(part) for part in command],
        cwd=folder,
        env=os.environ | (environment or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def stages_run(output):
    return re.findall(r"Running stage '([^']+)'", output)


def models_trained(output):
    return set(re.findall(r"^(\S+) (?:fold \d+ )?epoch 1/", output, re.MULTILINE))


def set_params(folder, **changes):
    params = yaml.safe_load((folder / "params.yaml").read_text())
    for name, value in changes.items():
        params[name] = params[name] | value if isinstance(value, dict) else value
    (folder / "params.yaml").write_text(yaml.safe_dump(params))


def read(folder, name):
    return json.loads((folder / name).read_text())


def commit(folder):
    call(folder, "git", "add", "--all")
    call(folder, "git", "commit", "--allow-empty", "-m", "Results")
    return call(folder, "git", "rev-parse", "HEAD").strip()
