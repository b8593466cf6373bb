"""Scores and gains as text, the same in the terminal, the app and the report."""

_ABBREVIATIONS = {
    "auc",
    "mae",
    "mape",
    "mcc",
    "mse",
    "qwk",
    "r2",
    "rmse",
    "rmsle",
    "rmspe",
    "smape",
}


def format_number(value: float | None, spec: str = ".6g") -> str:
    if value is None:
        return ""
    text = format(value, spec).removesuffix(".")
    return format(float(text), "+.0f" if "+" in spec else ".0f") if "e+0" in text else text


def format_score(score: float | None) -> str:
    return format_number(score, "#.6g")


def format_spread(spread: float | None) -> str:
    return format_number(spread, "#.2g")


def metric_title(metric: str) -> str:
    """As it begins a sentence. The name of a user's function stays as it is."""
    if metric in _ABBREVIATIONS:
        return metric.upper()
    return metric if ":" in metric else metric.replace("_", " ").capitalize()


def gain_sentence(
    metric: str, gain: float, interval: tuple[float, float], other: str, difference: float
) -> str:
    """Such as "RMSE is 0.21 lower than lgbm's (95%: 0.11 higher to 0.56 lower)".

    A positive gain is better. `difference` is the score minus the other's, and so tells which
    way the metric runs.
    """
    if not gain:
        return f"{metric_title(metric)} is the same as {other}'s"

    def amount(value: float) -> str:
        is_higher = (value > 0) == (gain * difference > 0)
        return f"{format_number(abs(value), '#.2g')} {'higher' if is_higher else 'lower'}"

    low, high = map(amount, interval)
    return f"{metric_title(metric)} is {amount(gain)} than {other}'s (95%: {low} to {high})"
