"""A type checker finds a user's mistakes, and nothing else."""

import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).with_name("typed_script.py")


def test_mypy_rejects_just_the_planted_mistakes():
    lines = enumerate(SCRIPT.read_text().splitlines(), 1)
    planted = {number for number, line in lines if line.endswith("# mistake")}
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--follow-imports=silent", SCRIPT],
        cwd=SCRIPT.parents[2],
        capture_output=True,
        text=True,
    )
    rejected = set(map(int, re.findall(r"typed_script\.py:(\d+): error", checked.stdout)))
    assert planted and rejected == planted, checked.stdout + checked.stderr
