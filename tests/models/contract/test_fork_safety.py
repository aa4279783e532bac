"""A call in a forked child works or raises at once. It never deadlocks on the parent's Polars threads."""

import json
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

# The alarm ends a deadlocked child, whose exit code is then -SIGALRM.
SCRIPT = """
import json, os, signal, sys, traceback
import numpy as np
import polars as pl
import topicweave as tw

def run_in_child(statement):
    if pid := os.fork():
        return {0: "works", 3: "raises"}.get(code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), code)
    signal.alarm(300 if statement == FIT_TEXTS else 30)
    try:
        exec(statement)
    except BaseException as error:
        traceback.print_exc()
        os._exit(3 if isinstance(error, tw.InputError) and "forked" in str(error) else 1)
    os._exit(0)

texts = [f"{words} {word}" for words in ("farm crop seed", "tax bank loan") for word in ("aa", "bb", "cc")]
FIT_TEXTS, LDA = "LDA(2).fit(texts).transform(texts)", tw.LDA
outcomes = {"before Polars starts threads": run_in_child(FIT_TEXTS)}
table = pl.DataFrame({"text": texts, "group": [*"aaabbb"]})
corpus = tw.read_corpus(table)
model = LDA(2, random_state=0).fit(corpus)
expected = model.transform(corpus.counts)
model.save("model.tw")
table.write_csv("docs.csv")
outcomes |= {statement: run_in_child(statement) for statement in sys.argv[1:]}
assert model.transform(texts).tolist() == expected.tolist()
print(json.dumps(outcomes))
"""
EXPECTED_OUTCOMES = {
    "model.transform(texts)": "raises",
    "LDA(2).fit(texts)": "raises",
    "tw.read_corpus('docs.csv')": "raises",
    "tw.read_corpus('docs.csv', stream=True)": "raises",
    "tw.load('model.tw').ids_": "raises",
    "model.save('copy.tw')": "raises",
    "model.topics_by('group')": "raises",
    "corpus[[0, 1]]": "raises",
    "tw.write_table(table, 'out.csv')": "raises",
    "assert model.transform(corpus.counts).tolist() == expected.tolist()": "works",
    "assert model.transform(corpus).tolist() == expected.tolist()": "works",
    "assert len(LDA(2).fit(corpus.counts).topics()) == 2": "works",
    "assert model.score(corpus.counts) < 0": "works",
    "assert table.select('text').shape == (6, 1)": "works",
}


def test_calls_in_a_forked_child_work_or_raise(tmp_path):
    command = [sys.executable, "-c", SCRIPT, *EXPECTED_OUTCOMES]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    initial_outcome = {"before Polars starts threads": "works" if sys.platform == "linux" else "raises"}
    assert json.loads(result.stdout) == initial_outcome | EXPECTED_OUTCOMES, result.stderr
