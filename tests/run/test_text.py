"""Runs on a table with text, with and without sentence embeddings."""

import shutil
import time
from zlib import crc32

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import stacklab as package
from stacklab.errors import InputError
from stacklab.models.preprocess import embeddings

ROWS, TEST_ROWS = 90, 30
GOOD = ["wonderful", "excellent", "delicious", "superb", "lovely", "fantastic", "delightful"]
POOR = ["awful", "terrible", "disgusting", "horrible", "dreadful", "nasty", "revolting"]
RUN = ["data", "--batch", "--json", "--folds", "2", "--metric", "auc"]
HUB_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def write_reviews(make_folder, *, new_words):
    """With `new_words`, the test rows' telling words are none that training has."""
    random, count = np.random.default_rng(1), ROWS + TEST_ROWS
    liked = np.arange(count) % 2
    choice = random.integers(4, size=count)
    choice[ROWS:] = random.integers(4, 7, TEST_ROWS) if new_words else choice[ROWS:]
    words = np.array([POOR, GOOD])[liked, choice]
    review = [f"Order {1000 + row}: the tea was {word}." for row, word in enumerate(words)]
    review[3] = None
    make_folder(rows=ROWS, review=review, y=liked)
    return liked[ROWS:]


@pytest.fixture
def answers(make_folder):
    return write_reviews(make_folder, new_words=False)


class WordCounts:
    """Stands in for a pretrained model, and lists the texts that it is given."""

    def __init__(self):
        self.texts = []

    def encode(self, texts, **_):
        self.texts += texts
        vectors = np.zeros((len(texts), 8))
        for vector, text in zip(vectors, texts, strict=True):
            vector[crc32(text.encode()) % 6] = 0.6
            vector[6 + any(word in text for word in GOOD)] = 0.8
        return vectors


@pytest.fixture
def model(tmp_path, monkeypatch):
    """In the folder `model`. It needs neither the extra nor a download."""
    (tmp_path / "model").mkdir()
    (tmp_path / "model/weights").write_text("first")
    found = WordCounts()
    monkeypatch.setattr(embeddings, "_require_extra", lambda: None)
    monkeypatch.setattr(embeddings, "_load", lambda *_: found)
    monkeypatch.setattr(embeddings, "_use_threads", lambda _: None)
    embeddings._loaded.cache_clear()
    return found


def submitted(name="submission.csv"):
    return pd.read_csv(name).y.to_numpy()


def test_the_default_stack_reads_text(stacklab, answers):
    result = stacklab(*RUN).json
    assert {"gam-text", "gam-text-focus"} <= {model["name"] for model in result["models"]}
    assert all(model["score"] > 0.9 for model in result["models"])
    assert roc_auc_score(answers, submitted()) > 0.95
    assert package.open_run("last").importance().index[0] == "review"


def test_a_predictor_file_holds_both_kinds_of_model_without_a_pickle(stacklab, answers):
    assert stacklab(*RUN, "--models", "linear,gam-text-focus,gam", "--combiner", "mean").json
    package.open_run("last").save("text.stacklab")
    loaded, test = package.load("text.stacklab"), pd.read_csv("data/test.csv")
    np.testing.assert_allclose(loaded.predict_proba(test)[:, 1], submitted(), atol=1e-5)
    one = loaded.predict_proba(test.iloc[4].to_dict())
    np.testing.assert_allclose(np.ravel(one)[1], submitted()[4], atol=1e-5)


def test_an_estimator_reads_a_frames_text(answers, tmp_path):
    train, test = (pd.read_csv(tmp_path / f"data/{name}.csv") for name in ("train", "test"))
    stack = package.StackClassifier(["gam-text", "gam"], cv=2).fit(train[["review"]], train.y)
    assert roc_auc_score(answers, stack.predict_proba(test[["review"]])[:, 1]) > 0.95


def test_each_text_is_embedded_once_and_kept_until_no_run_needs_it(
    stacklab, make_folder, model, tmp_path
):
    answers = write_reviews(make_folder, new_words=True)
    embedded = [*RUN, "--embeddings", "model", "--models"]
    for name in ("gam-text", "lgbm-gam"):
        assert stacklab(*embedded, name).json
        assert roc_auc_score(answers, submitted()) > 0.95
    assert len(model.texts) == len(set(model.texts)) == ROWS + TEST_ROWS
    assert package.open_run("last").importance().index[0] == "review"
    # The sampled rows are embedded once for all shuffles, and the test rows to check the models.
    assert len(model.texts) == 2 * (ROWS + TEST_ROWS)

    kept = tmp_path / ".stacklab/embeddings"
    assert "embeddings" in stacklab("clean", "--keep", "1", "--yes").out
    assert len(list(kept.iterdir())) == 2
    assert not stacklab("clean", "--keep", "0", "--yes").status
    assert not list(kept.iterdir())


def test_vectors_reach_a_model_through_its_fill_and_its_features(
    stacklab, answers, model, tmp_path
):
    (tmp_path / "mine.py").write_text(
        "from sklearn.preprocessing import FunctionTransformer as Same\n"
    )
    (tmp_path / "recipe.toml").write_text(
        '[model.own]\nuse = "gam"\nembeddings = "model"\n'
        'features = "mine:Same"\nfill = { a = "colour" }\n'
    )
    assert stacklab(*RUN, "--config", "recipe.toml").json
    assert len(model.texts) == ROWS + TEST_ROWS


def test_damaged_vectors_are_computed_again(stacklab, answers, model, tmp_path):
    assert stacklab(*RUN, "--embeddings", "model", "--models", "linear").json
    for path in (tmp_path / ".stacklab/embeddings").iterdir():
        path.write_bytes(path.read_bytes()[:-40])
    assert stacklab(*RUN, "--embeddings", "model", "--models", "gam").json
    assert len(model.texts) == 2 * (ROWS + TEST_ROWS)


def test_new_rows_are_embedded_only_by_the_model_that_training_had(
    stacklab, answers, model, tmp_path
):
    run = [*RUN, "--embeddings", "model", "--models", "linear,gam", "--combiner", "mean"]
    assert stacklab(*run).json
    predict = ["predict", "last", "data/test.csv", "--out", "new.csv"]
    assert not stacklab(*predict).status
    np.testing.assert_allclose(submitted("new.csv"), submitted(), atol=1e-5)

    with pytest.warns(match="trust"):
        package.open_run("last").save("text.stacklab")
    with pytest.raises(InputError, match="trust"):
        package.load("text.stacklab")
    found = package.load("text.stacklab", trust=True).predict_proba(pd.read_csv("data/test.csv"))
    np.testing.assert_allclose(found[:, 1], submitted(), atol=1e-5)

    (tmp_path / "model/weights").write_text("second")
    embeddings._loaded.cache_clear()
    assert "gone or has changed" in stacklab(*predict).err
    assert stacklab(*run).json["fits"]["reused"] == 0


def test_a_budget_does_not_count_the_embedding(stacklab, answers, model, monkeypatch):
    clock, spent, encode = time.monotonic, [], model.encode
    monkeypatch.setattr(time, "monotonic", lambda: clock() + sum(spent))
    monkeypatch.setattr(model, "encode", lambda texts, **_: spent.append(1e6) or encode(texts))
    flags = ["--embeddings", "model", "--models", "linear,tree", "--budget", "1000"]
    result = stacklab(*RUN, *flags).json
    assert [model["status"] for model in result["models"]] == ["done", "done"]
    assert any("--budget does not count" in note for note in result["notes"])


def test_an_estimator_embeds_each_text_once(answers, model, tmp_path):
    train = pd.read_csv(tmp_path / "data/train.csv")
    members = [("own", {"use": "gam", "embeddings": str(tmp_path / "model")})]
    package.StackClassifier(members, cv=2).fit(train[["review"]], train.y)
    assert len(model.texts) == ROWS


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--embeddings", "./nowhere"], "There is no folder ./nowhere"),
        (["--embeddings", "model", "--drop", "review"], "--kind COL=text"),
    ],
)
def test_embeddings_that_cannot_be_had_are_refused(stacklab, answers, model, flags, words):
    outcome = stacklab(*RUN, *flags)
    assert outcome.status == 2 and words in outcome.err


def test_without_the_extra_the_message_names_it(stacklab, answers, monkeypatch):
    monkeypatch.setattr(embeddings, "find_spec", lambda _: None)
    outcome = stacklab(*RUN, "--embeddings", HUB_MODEL)
    assert outcome.status == 2 and "pip install 'stacklab[text]'" in outcome.err


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_pretrained_model_knows_words_that_training_lacks(stacklab, make_folder, tmp_path):
    library = pytest.importorskip("sentence_transformers")
    answers = write_reviews(make_folder, new_words=True)
    flags = ["--models", "gam-text,gam", "--combiner", "mean", "--embeddings"]
    assert stacklab(*RUN, *flags, HUB_MODEL).json
    by_id = submitted()
    assert roc_auc_score(answers, by_id) > 0.95
    with pytest.warns(match="trust"):
        package.open_run("last").save("text.stacklab")
    found = package.load("text.stacklab", trust=True).predict_proba(pd.read_csv("data/test.csv"))
    np.testing.assert_allclose(found[:, 1], by_id, atol=1e-4)

    library.SentenceTransformer(HUB_MODEL).save(str(tmp_path / "copy"))
    assert stacklab(*RUN, *flags, "copy").json
    np.testing.assert_allclose(submitted(), by_id, atol=1e-4)
    shutil.rmtree(tmp_path / "copy")
    (tmp_path / "copy").mkdir()
    assert "holds no model" in stacklab(*RUN, *flags, "copy").err
