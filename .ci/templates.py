"""Run every template as a user would, on the stand-in server: `python templates.py INSTALLER...`.

One that needs an extra must name the command that installs it, and run once that is done.
"""

import contextlib
import importlib
import io
import re
import shlex
import subprocess
import sys
from pathlib import Path

from townhall import InputError
from townhall.cli import app
from townhall.engine.templates import templates

SERVER = Path(__file__).parents[1] / "tests/wire_server.py"
NEED_EXTRAS = {"chemist", "chess", "supply-chain", "usability"}


def run(name, url):
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        status = app(["run", name, "--model", "m", "--base-url", url], standalone_mode=False)
    assert not status, printed.getvalue()
    assert Path("runs", name, "report.html").is_file()


with subprocess.Popen([sys.executable, SERVER, "--port=0"], stdout=subprocess.PIPE) as server:
    try:
        url = server.stdout.readline().decode().strip()
        for name in templates():
            try:
                run(name, url)
            except InputError as error:
                command = re.search(r"pip install (.+)", str(error))
                if not command:
                    raise
                print(f"{name} asks for: {command[0]}")
                assert name in NEED_EXTRAS, f"{name} must run from the base install."
                subprocess.run([*sys.argv[1:], *shlex.split(command[1])], check=True)
                importlib.invalidate_caches()
                run(name, url)
    finally:
        server.terminate()
