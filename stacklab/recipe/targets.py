"""The recipe of one target, in a run that has several."""

import re
from collections.abc import Sequence

from stacklab.errors import InputError, unknown
from stacklab.recipe import Recipe


def for_target(recipe: Recipe, target: str, targets: Sequence[str]) -> Recipe:
    """The run's own keys, then the target's part of --metric and --positive, then its table."""
    own = {target_named(name, targets): keys for name, keys in recipe.per_target.items()}
    keys = {
        "target": target,
        "all_targets": targets,
        "per_target": {},
        "drop_unlabelled": True,
        "metric": _metrics(recipe.metric, targets).get(target),
        "positive": _positives(recipe.positive, targets).get(target),
        "oof": recipe.oof and recipe.oof / folder_name(target, targets),
        "note": None,
    }
    keys |= {key.replace("-", "_"): value for key, value in own.get(target, {}).items()}
    try:
        return recipe.replace(**keys)
    except InputError as error:
        raise InputError(f"[per-target.{target}] {error}") from None


def folder_name(target: str, targets: Sequence[str]) -> str:
    """Of a target's predictions, within the folder of --oof."""

    def plain(name: str) -> str:
        return re.sub(r"[^\w+@ -]", "-", name)[:60]

    is_unique = [plain(name).casefold() for name in targets].count(plain(target).casefold()) == 1
    return plain(target) if is_unique else f"{plain(target)}-{targets.index(target) + 1}"


def _metrics(text: str | None, targets: Sequence[str]) -> dict[str, str]:
    """From "auc", from "f1,r2" in the targets' order, or from "sold=f1,price=r2"."""
    if not text:
        return {}
    if "=" in text:
        pairs = re.findall(r"(.+?)=([^,]*)(?:,|$)", text)
        if ",".join(map("=".join, pairs)) != text.rstrip(","):
            raise InputError("--metric takes TARGET=METRIC for each target, or none of them.")
        return {target_named(name, targets): metric.strip() for name, metric in pairs}
    metrics = [metric.strip() for metric in text.split(",")]
    if len(metrics) == 1:
        return dict.fromkeys(targets, metrics[0])
    if len(metrics) != len(targets):
        raise InputError(
            f"--metric lists {len(metrics)} metrics for {len(targets)} targets. Give one for all, "
            f"or name each one's target, as in --metric {targets[0]}={metrics[0]}."
        )
    return dict(zip(targets, metrics, strict=True))


def _positives(text: str | None, targets: Sequence[str]) -> dict[str, str]:
    """A label may hold "=" itself, as ">=50K" does, so pairs must start with a target's name."""
    if text is None:
        return {}
    names = "|".join(map(re.escape, targets))
    if not re.match(rf"\s*({names})\s*=", text, re.IGNORECASE):
        return dict.fromkeys(targets, text)
    _, *parts = re.split(rf"(?:^|,)\s*({names})\s*=", text, flags=re.IGNORECASE)
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return {target_named(name, targets): label for name, label in pairs}


def target_named(name: str, targets: Sequence[str]) -> str:
    name = name.strip()
    matching = [name] if name in targets else [t for t in targets if t.lower() == name.lower()]
    if len(matching) != 1:
        raise unknown("target", name, targets)
    return matching[0]
