"""Text reaches linear models as sparse n-grams, and the others as a dense reduction."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import r2_score, roc_auc_score

from stacklab.core.feature_table import FeatureTable
from stacklab.core.targets import ProblemType, Targets
from stacklab.errors import InputError
from stacklab.models import portfolio
from stacklab.models.catalogue import model_definition, variant
from stacklab.models.preprocess import ngrams, text
from stacklab.models.preprocess.encoder import Encoding, fit_encoder
from stacklab.models.preprocess.ngrams import NGrams, TfIdf, ngrams_of
from stacklab.models.spec import ModelSpec
from stacklab.models.stats import DatasetStats
from stacklab.models.training import TrainingData, train
from stacklab.recipe import Model

ROWS = 240
BINARY, REGRESSION = ProblemType("binary", 2), ProblemType("regression")
PROBLEMS = [BINARY, ProblemType("multiclass", 3), REGRESSION]
LATIN = "abcdefghijklmnopqrstuvwxyz"


def reviews(moods, letters=LATIN, space=" "):
    """Each holds 50 words that all hold, and three of the 12 rarer ones that tell its mood."""
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list(letters), 4)) for _ in range(86)])
    common, telling = words[:50], words[50:].reshape(3, 12)
    rows = ([*common, *random.choice(telling[mood], 3)] for mood in moods)
    return [space.join(random.permutation(row)) for row in rows]


def table_of(texts):
    return FeatureTable.of(pd.DataFrame({"review": texts}))


def scores_of(table, targets, problem=BINARY):
    [score], _ = text.reduced_features("review", table, targets, problem, None)
    return score


@pytest.mark.parametrize("problem", PROBLEMS, ids=lambda problem: problem.task)
@pytest.mark.parametrize("use", ["gam-text", "gam-text-focus", "linear", "lgbm-extra"])
def test_a_model_learns_from_words_beyond_the_commonest(fit, use, problem):
    moods = np.arange(ROWS) % (problem.classes or 3)
    frame = pd.DataFrame({"title": reviews(moods * 0)[::-1], "review": reviews(moods)})
    frame.loc[::17, "review"] = None
    target = moods if problem.has_classes else 10.0 + moods
    trained = fit(frame, target, use, classes=problem.classes)
    assert r2_score(problem.one_hot(target[180:]), trained.validation) > 0.5


@pytest.mark.parametrize(
    ("letters", "space"),
    [
        ("абвгдежзиклмнопрстуф", " "),
        ("的一是不了人我在有他这为之大来以个中上们到说国和地也子时道出而要于就下得可你年生", ""),
        ("กขคงจฉชซญดตถทนบปผพฟมยรลวสหอ", ""),
        (["कि", "खा", "गु", "चे", "जो", "टी", "डू", "तै", "न", "प", "बा", "मि"], " "),
    ],
    ids=["Russian", "Chinese", "Thai", "Hindi"],
)
def test_other_scripts_are_learned(fit, letters, space):
    moods = np.arange(ROWS) % 2
    trained = fit(pd.DataFrame({"t": reviews(moods, letters, space)}), moods, "linear", classes=2)
    assert roc_auc_score(moods[180:], trained.validation) > 0.9


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("Don’t BUY it!", 4),
        ("हिन्दी भाषा", 2),
        ("很好吃", 3),
        ("ＡＢＣ 12kg 😀", 4),
        (None, 0),
        (" ", 0),
    ],
)
def test_a_text_is_split_into_words_and_their_pairs(cell, words):
    assert NGrams("review", "words", 100)(table_of([cell, "x"]))[0].nnz == max(2 * words - 1, 0)


def test_case_width_and_the_kind_of_apostrophe_do_not_matter():
    for unit in ("words", "characters"):
        counts = NGrams("review", unit, 100)(table_of(["Don’t ＢＵＹ", "don't buy"]))
        assert counts.nnz and not (counts[0] != counts[1]).nnz


@pytest.mark.parametrize(
    ("unit", "options"),
    [
        ("words", {"ngram_range": (1, 2)}),
        ("characters", {"analyzer": "char_wb", "ngram_range": (3, 5)}),
    ],
)
def test_the_weights_are_scikit_learns_on_the_training_rows_alone(unit, options, monkeypatch):
    monkeypatch.setattr(ngrams, "_CHUNK_CHARACTERS", 50)
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(["good", "goods", "poor", "not", "tea"], 6)) for _ in range(30)]
    table = table_of(texts)
    tfidf = TfIdf.fitted(NGrams("review", unit, 100), table[np.arange(12)], most=1000)
    theirs = TfidfVectorizer(min_df=2, sublinear_tf=True, **options).fit(texts[:12])
    found, expected = tfidf(table).toarray(), theirs.transform(texts).toarray()
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-5)


def test_linear_models_get_a_sparse_matrix_and_the_others_a_narrow_one():
    moods = np.arange(ROWS) % 2
    table, targets = table_of(reviews(moods)), Targets(moods)
    wide, narrow = (
        fit_encoder(encoding, table, targets, BINARY, 0)(table)
        for encoding in (Encoding("scaled", ("ngrams",)), Encoding("native"))
    )
    assert sparse.issparse(wide) and wide.shape[1] > 1000
    assert isinstance(narrow, np.ndarray) and narrow.shape[1] < 40


def test_no_training_rows_target_reaches_its_own_score():
    target = np.random.default_rng(0).normal(size=ROWS)
    texts, groups = reviews(np.arange(ROWS) % 3), np.arange(ROWS) // 2
    texts = [texts[group] for group in groups]  # the two rows of a group are copies
    target = target[groups]
    table = table_of(texts)
    score = scores_of(table, Targets(target, groups=groups), REGRESSION)
    seen = score(table_of(texts))  # as new rows, which the regression has seen
    sample = table.with_cache(np.arange(ROWS))  # what chooses the pairs of columns
    assert np.corrcoef(seen, target)[0, 1] > 0.8
    assert max(np.corrcoef(score(rows), target)[0, 1] for rows in (table, sample)) < 0.25


def test_under_time_a_score_comes_from_earlier_rows():
    moods = np.arange(ROWS) % 2
    changed = np.r_[moods[:200], 1 - moods[200:]]
    tables = [table_of(reviews(moods)) for _ in range(2)]
    before, after = (
        scores_of(table, Targets(target, times=np.arange(ROWS)))(table)
        for table, target in zip(tables, (moods, changed), strict=True)
    )
    assert before[40:].all()
    np.testing.assert_array_equal(before, after)


@pytest.mark.parametrize("use", ["gam-text-focus", "gam"])
def test_a_fit_does_not_depend_on_other_rows_or_on_earlier_fits(use):
    moods, rows = np.arange(ROWS) % 2, np.arange(160)
    texts, spec = reviews(moods), ModelSpec.of(model_definition(use, {}))
    whole = TrainingData(table_of(texts), Targets(moods))
    train(spec, BINARY, TrainingData(whole.features, Targets(np.sort(moods)))[rows])
    alone = TrainingData(table_of(texts[:160]), Targets(moods[:160]))
    first, second = (train(spec, BINARY, data[rows]).fitted for data in (whole, alone))
    new = table_of(texts[160:])
    np.testing.assert_array_equal(first(new), second(new))


def test_the_models_of_a_fold_share_one_reduction():
    table, targets = table_of(reviews(moods := np.arange(ROWS) % 2)), Targets(moods)
    first, second = (scores_of(table[np.arange(ROWS)], targets) for _ in range(2))
    assert first.reduction is second.reduction


@pytest.mark.parametrize("use", ["gam-text-focus", "gam"])
@pytest.mark.parametrize("problem", [BINARY, REGRESSION], ids=lambda problem: problem.task)
def test_a_model_follows_the_words_of_the_heavy_rows(use, problem):
    moods = np.arange(ROWS) % 2
    is_light = (np.arange(ROWS) % 10 < 6) & (np.arange(ROWS) < 200)
    targets = Targets(np.where(is_light, 1 - moods, moods), np.where(is_light, 0.01, 1))
    data = TrainingData(table_of(reviews(moods)), targets)
    spec = ModelSpec.of(model_definition(use, {}))
    trained = train(spec, problem, data[np.arange(200)], data[np.arange(200, ROWS)])
    assert roc_auc_score(moods[200:], trained.validation) > 0.9


@pytest.mark.parametrize("use", ["gam-text-focus", "lgbm-extra"])
@pytest.mark.parametrize(
    "cell", [lambda n: chr(0x4E00 + n), lambda n: " " * n], ids=["no word twice", "only spaces"]
)
def test_texts_without_a_shared_word_leave_the_other_columns_to_learn_from(fit, use, cell):
    a = np.random.default_rng(0).normal(size=ROWS)
    frame = pd.DataFrame({"a": a, "t": [cell(n) for n in range(ROWS)]})
    assert r2_score(a[180:], fit(frame, a, use).validation) > 0.7


@pytest.mark.parametrize("use", ["gam-text", "gam"])
def test_new_rows_may_have_no_text_at_all(fit, use):
    moods = np.arange(ROWS) % 2
    fitted = fit(pd.DataFrame({"review": reviews(moods)}), moods, use, classes=2).fitted
    found = pickle.loads(pickle.dumps(fitted))(table_of(pd.array([None, None], "string")))
    assert found[0] == found[1] and 0 < found[0] < 1


def test_of_a_long_text_the_start_and_the_end_are_read():
    texts = [f"first {'so ' * 5000}{middle} {'so ' * 5000}last" for middle in ("up", "no")]
    table = table_of([*texts, texts[0].replace("first", "early"), texts[0].replace("last", "late")])
    counts = ngrams_of("review", table)[0](table)
    assert [bool((counts[0] != counts[row]).nnz) for row in (1, 2, 3)] == [False, True, True]


def test_a_large_column_is_read_in_less_detail(monkeypatch):
    table = table_of(["word " * 200] * 10)
    assert [(n.unit, n.limit) for n in ngrams_of("review", table)][-1] == ("characters", 6000)
    monkeypatch.setattr(ngrams, "_COLUMN_CHARACTERS", 4000)
    monkeypatch.setattr(ngrams, "_FEW_CHARACTERS", 1000)
    assert [(n.unit, n.limit) for n in ngrams_of("review", table)] == [("words", 375)]


@pytest.mark.parametrize("rows", [500, 20_000, 100_000])
@pytest.mark.parametrize("problem", [BINARY, ProblemType("multiclass", 20)], ids=["2", "20"])
def test_text_adds_its_models_to_the_defaults_and_takes_none_away(rows, problem):
    without, with_text = (DatasetStats(rows, 20, 2, problem, False, size) for size in (0, 9999))
    usual, added = portfolio.default_models(without), {"gam-text", "gam-text-focus"}
    assert added.isdisjoint(portfolio.ranked(without))
    assert set(portfolio.default_models(with_text)) == {*usual, *added}
    assert added <= set(portfolio.ranked(with_text)[:3])


def test_a_budgets_variants_keep_their_ngrams():
    stats = DatasetStats(500, 20, 0, BINARY, False, 9999)
    for family in ("gam-text", "gam-text-focus"):
        assert all("ngrams" in variant(family, n, stats, 0).auto_features for n in range(1, 6))


def test_a_model_that_needs_a_dense_matrix_is_refused_ngrams():
    with pytest.raises(InputError, match="only linear and gam"):
        ModelSpec.of(Model(use="mlp", auto_features=("ngrams",))).check("own", BINARY)
