"""The learning rate that a budget gives a booster."""

_RATES = (0.015, 0.02, 0.03, 0.045, 0.07, 0.1, 0.14, 0.2, 0.3)


def learning_rate_for(seconds: float, total: float, left: float, is_first: bool) -> float:
    """The lowest rate that suits a budget, given that a fit takes `seconds / rate`.

    `total` and `left` are the budget's seconds for each fit. `is_first` is false for a variant.
    """

    def lowest(rates: tuple[float, ...], share: float) -> float:
        allowed = min(total * share, left * 0.8)
        return next((rate for rate in rates if seconds / rate <= allowed), rates[-1])

    rate = lowest(_RATES, 0.08 if is_first else 0.12)
    if rate > 0.1:  # so high a rate gives a poor model, so it may take longer
        return lowest(_RATES[_RATES.index(0.1) :], 0.6)
    if is_first or total < 15:
        return max(rate, 0.045 if total < 6 else 0.03)
    return rate
