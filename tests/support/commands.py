"""Test data for the command line, the result of a command, and a subprocess runner."""

import io
import subprocess
import sys
from typing import NamedTuple

import polars as pl

COMMAND = [sys.executable, "-m", "topicweave"]

DOCUMENTS_CSV = """id,title,text
007,Clinics,Rural clinics hire nurses and doctors for patients.
7,Tariffs,Tariffs on imported steel raise import prices.
h1,Nurses,Nurses and doctors treat patients in city clinics.
h2,Vaccines,Doctors give patients vaccines at clinics.
t1,Steel,Imported steel and imported cars face tariffs.
t2,Cars,Tariffs raise prices of imported cars.
=SUM(A1),=1+1,Forests and rivers shelter wolves and eagles.
<script>,[bold]Wolves,Wolves roam forests near mountain rivers.
w3,Eagles,Eagles nest in mountain forests above rivers.
blank,Nothing,
"""
LINKS_CSV = "source,target\n007,h1\nh1,h2\nh2,007\n7,t1\nt1,t2\n=SUM(A1),<script>\n<script>,w3\nblank,h1\n"


class CommandResult(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def table(self):
        assert self.status == 0, self.stderr
        return pl.read_csv(io.StringIO(self.stdout), infer_schema=False)

    def assert_failed_with(self, *phrases):
        """Assert that the command failed with one final error line that contains every phrase, and no stdout."""
        errors = [line for line in self.stderr.splitlines() if line.startswith("Error: ")]
        assert self.status != 0
        assert self.stdout == ""
        assert errors == self.stderr.splitlines()[-1:]
        for phrase in phrases:
            assert phrase in errors[0], errors[0]


def run_in_subprocess(*arguments, **options):
    process = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    return CommandResult(process.returncode, process.stdout, process.stderr)
