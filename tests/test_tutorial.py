"""The tutorial's own commands, and the examples on the pages about live use and export."""

import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import bppid

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(
    not (shutil.which("gcc") and shutil.which("sh")), reason="needs gcc and a shell"
)


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def shell(script, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "PYTHONUTF8": "1"}
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_goes_from_a_log_to_compiled_c(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    with (tmp_path / "examples" / "heater.toml").open("a") as scenario:
        scenario.write("training_steps = 30\n")
    commands = "".join(blocks("tutorial.md", "sh"))
    assert re.findall(r"(?m)^bppid (\w+)", commands) == ["identify", "run", "export"]
    assert "Passed: 600 samples" in shell(commands, tmp_path)

    (tmp_path / "loop.c").write_text(*blocks("tutorial.md", "c"))
    shell("gcc -std=c99 -Wall -Wextra -Werror -pedantic -I out/heater_c -c loop.c", tmp_path)


@pytest.mark.parametrize("page", ["live.md", "export.md"])
def test_the_python_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(bppid, "train", partial(bppid.train, training_steps=30))
    exec("".join(blocks(page, "python")), {})
    assert list(tmp_path.iterdir())
