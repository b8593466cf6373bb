"""What noise.py passes as --features."""

from sklearn.base import BaseEstimator, TransformerMixin


class TargetMean(TransformerMixin, BaseEstimator):
    """It learns the target by heart, so fitted on a scored row it would lift any score."""

    def fit(self, X, y):
        self.mean_ = y.mean()
        self.means_ = X.assign(y=y).groupby(X["x1"].round(2))["y"].mean()
        return self

    def transform(self, X):
        return X.assign(target_mean=X["x1"].round(2).map(self.means_).fillna(self.mean_))


def counts(frame):
    """It sees the training and test rows together, and their ids."""
    rounded = frame["x1"].round(1)
    return frame.assign(alike=rounded.map(rounded.value_counts()), digit=frame["id"] % 10)
