"""A user's program, written against stacklab 0.1."""

import pickle

from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeClassifier

from stacklab import StackClassifier, StackRegressor

X, y = load_wine(return_X_y=True, as_frame=True)
members = ["linear", ("tree", DecisionTreeClassifier())]
stack = StackClassifier(members, "greedy", mode="multilayer", layers=[["linear"]], cv=3)
stack.set_params(random_state=0, tree__max_depth=3).fit(X, y)
stack = pickle.loads(pickle.dumps(stack))
assert stack.predict_proba(X).shape == stack.transform(X).shape == (178, 3)
assert stack.score(X, y) > 0.9
assert list(stack.oof_predictions_) == ["linear", "tree", "linear@2"]
assert stack.weights_ == {"linear@2": 1}
assert len(stack.named_estimators_["tree"]) == 3
assert list(stack.classes_) == [0, 1, 2] and list(stack.feature_names_in_) == list(X)

X, y = load_diabetes(return_X_y=True)
stack = StackRegressor(
    estimators=["gam", "knn"], final_estimator=Ridge(), refit=True, passthrough=True, n_jobs=None
)
stack.fit(X, y, sample_weight=1 + (X[:, 1] > 0), groups=[row % 20 for row in range(len(y))])
assert stack.score(X, y) > 0.4 and len(stack.final_estimator_.coef_) == 12
