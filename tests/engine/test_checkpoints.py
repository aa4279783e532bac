import pickle
import signal
import subprocess
import sys

import pytest
from support.fitting import assert_same_model, fit_on_network, register_sweep_callback

import topicweave as tw
from topicweave.utils.messages import InputError

MODEL = tw.RTM(5, max_iter=8, tol=0, random_state=0)


def interrupt_fit(model, corpus, links, checkpoint_path, n_sweeps=5):
    def raise_at_sweep(sweeps):
        if sweeps == n_sweeps:
            raise KeyboardInterrupt

    with register_sweep_callback(raise_at_sweep), pytest.raises(KeyboardInterrupt):
        fit_on_network(model, corpus, links, checkpoint=checkpoint_path)


def resume_fit(model, corpus, links, checkpoint_path, **settings):
    """Return the fitted model and the numbers of the sweeps that were run."""
    sweeps_run = []
    with register_sweep_callback(sweeps_run.append):
        return fit_on_network(model, corpus, links, checkpoint=checkpoint_path, **settings), sweeps_run


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    "model",
    [
        tw.RTM(5),
        tw.RTM(5, batch_size=200),
        tw.RTM(5, link_term="published", link="sigmoid", method="variational"),
        tw.RTM(5, method="gibbs", burn_in=2),
        tw.LDA(260, method="gibbs", init="random"),
        tw.PLSI(5, batch_size=200),
        tw.CTM(5, batch_size=200),
    ],
    ids=repr,
)
def test_resumed_fit_equals_uninterrupted_fit(model, planted, checkpoint_path):
    model, data = model.set_params(max_iter=8, tol=0, random_state=0), planted[:2]
    interrupt_fit(model, *data, checkpoint_path)
    resumed, sweeps_run = resume_fit(model, *data, checkpoint_path, n_jobs=3)
    assert sweeps_run == [6, 7, 8]
    assert_same_model(resumed, fit_on_network(model, *data))
    refitted, sweeps_run = resume_fit(model, *data, checkpoint_path)
    assert sweeps_run == []
    assert_same_model(refitted, resumed)


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGKILL.")
def test_resumes_after_sigkill(planted, checkpoint_path):
    job_path = checkpoint_path.with_name("job")
    job_path.write_bytes(pickle.dumps((MODEL, *planted[:2])))
    script = (
        "import os, pickle, sys; from topicweave.utils.messages import progress_listener\n"
        "progress_listener.set(lambda task, done, _: (task, done) == ('Fitting', 4) and os.kill(os.getpid(), 9))\n"
        "model, corpus, links = pickle.load(open(sys.argv[1], 'rb'))\n"
        "model.set_params(checkpoint=sys.argv[2]).fit(corpus, links=links)"
    )
    assert (
        subprocess.run([sys.executable, "-c", script, job_path, checkpoint_path], timeout=300).returncode
        == -signal.SIGKILL
    )
    resumed, sweeps_run = resume_fit(MODEL, *planted[:2], checkpoint_path)
    assert 1 < sweeps_run[0] <= 5
    assert_same_model(resumed, fit_on_network(MODEL, *planted[:2]))


def test_unseeded_fit_uses_checkpoint_seed(planted, checkpoint_path):
    interrupt_fit(tw.LDA(5, max_iter=8), planted.corpus, None, checkpoint_path)
    resumed, sweeps_run = resume_fit(tw.LDA(5, max_iter=8), planted.corpus, None, checkpoint_path)
    assert sweeps_run == [6, 7, 8]
    assert_same_model(resumed, tw.LDA(5, max_iter=8, random_state=resumed._seed).fit(planted.corpus))


def test_recommender_does_not_checkpoint_its_folds(planted, checkpoint_path):
    corpus, links = planted.corpus[:400], planted.links[:400]
    interrupt_fit(MODEL, corpus, links, checkpoint_path)
    resumed = fit_on_network(tw.LinkRecommender(MODEL), corpus, links, topic_model__checkpoint=checkpoint_path)
    assert_same_model(resumed, fit_on_network(MODEL, corpus, links))
    assert resume_fit(MODEL, corpus, links, checkpoint_path)[1] == []


def test_rejects_different_fit_until_checkpoint_is_finished(planted, checkpoint_path):
    counts, links = planted.corpus.counts, planted.links
    interrupt_fit(MODEL, counts, links, checkpoint_path)
    original_content, changed_counts = checkpoint_path.read_bytes(), counts.copy()
    changed_counts.data[-1] += 1
    swapped = tw.Links.from_matrix(links[::-1].directed)
    other_fits = [((changed_counts, links), {}), ((counts, swapped), {})]
    settings = {"random_state": 1, "max_iter": 9, "batch_size": 99, "init": "random", "doc_topic_prior": 0.1}
    other_fits += [((counts, links), {name: value}) for name, value in settings.items()]
    for data, change in other_fits:
        with pytest.raises(InputError, match="belongs to an unfinished fit"):
            fit_on_network(MODEL, *data, checkpoint=checkpoint_path, **change)
    assert checkpoint_path.read_bytes() == original_content
    resume_fit(MODEL, counts, links, checkpoint_path)
    assert_same_model(
        resume_fit(MODEL, changed_counts, links, checkpoint_path)[0], fit_on_network(MODEL, changed_counts, links)
    )


def test_rejects_different_labels(planted, checkpoint_path):
    corpus = planted.corpus[:60]
    three_groups, four_groups = (
        tw.Links.from_labels({id: str(int(id) % n) for id in corpus.ids}, corpus) for n in (3, 4)
    )
    interrupt_fit(MODEL, corpus, three_groups, checkpoint_path)
    with pytest.raises(InputError, match="belongs to an unfinished fit"):
        resume_fit(MODEL, corpus, four_groups, checkpoint_path)


@pytest.mark.parametrize("file_type", ["text", "model", "truncated", "flipped"])
def test_rejects_and_preserves_invalid_file(file_type, planted, checkpoint_path):
    interrupt_fit(MODEL, *planted[:2], checkpoint_path)
    content = bytearray(checkpoint_path.read_bytes())
    content[len(content) // 2] ^= 1
    if file_type == "model":
        checkpoint_path.unlink()
        fit_on_network(MODEL, *planted[:2]).save(checkpoint_path)
    else:
        checkpoint_path.write_bytes({"text": b"id,text\n", "truncated": content[:5000], "flipped": content}[file_type])
    original_content = checkpoint_path.read_bytes()
    with pytest.raises(
        InputError, match="is not a checkpoint" if file_type in ("text", "model") else "is a damaged checkpoint"
    ):
        resume_fit(MODEL, *planted[:2], checkpoint_path)
    assert checkpoint_path.read_bytes() == original_content


def test_model_file_omits_checkpoint_path(planted, checkpoint_path, tmp_path):
    for name, location in (("with", checkpoint_path), ("without", None)):
        fit_on_network(MODEL, *planted[:2], checkpoint=location).save(tmp_path / name)
    assert (tmp_path / "with").read_bytes() == (tmp_path / "without").read_bytes()
