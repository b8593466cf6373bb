"""The command line's messages in the app's terms: settings and keys in place of flags."""

import re

_PLACES = {
    "d": "target id group group-copies time weight fold-column metric task positive answers",
    "d, then K": "kind",
    "d, then space": "drop",
    "d, then f": "test sample labels join extra extra-as sep encoding decimal date-order "
    "header-row sheet drop-unlabelled",
    "m": "mode folds holdout-share combiner budget tune repeats refit passthrough features "
    "embeddings seeds gap fit-timeout jobs gpus cluster seed models layer from-lab",
    "m, then O": "oof",
}
_KEYS = {name: keys for keys, names in _PLACES.items() for name in names.split()}
_FORM_FIELDS = {
    "interval": "interval",
    "threshold": "threshold",
    "cost": "the cost",
    "explain": "reasons",
    "max-models": "max models",
}
_FLAG = re.compile(
    r"(?P<verb>\b[Pp]ass )?(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)"
    r"(?: (?:COL|FILE|DIR|N)\b(?!=))?"
    r"(?: (?P<value>'[^']*'|(?:\d+|cv|holdout|multilayer|naive|binary|multiclass|regression|none|"
    r"rmsle|labels|probabilities|dmy|mdy|ymd)\b))?"
)


def in_app_terms(message: str) -> str:
    """For example, "Pass --mode cv" becomes "Set mode to cv (m)".

    A command to type, which ends a message, stays as it is.
    """

    def setting(flag: re.Match[str]) -> str:
        name, verb, value = flag["name"], flag["verb"] or "", flag["value"]
        if name not in _KEYS:
            return flag[0].replace(f"--{name}", _FORM_FIELDS.get(name, f"--{name}"))
        verb = verb.replace("Pass", "Set").replace("pass", "set")
        value = f"{' to' if verb else ''} {value}" if value else ""
        is_aside = flag.string[flag.start() - 1 : flag.end() + 1] == f"({flag[0]})"
        keys = f": {_KEYS[name]}" if is_aside else f" ({_KEYS[name]})"
        return f"{verb}{name.replace('-', '_')}{value}{keys}"

    message, *command = re.split(r"(?=\bstacklab (?:--|clean |runs |export ))", message, maxsplit=1)
    message = re.sub(
        r"\b([Pp])ass (?=another --)", lambda m: "Set " if m[1] == "P" else "set ", message
    )
    return _FLAG.sub(setting, message) + "".join(command)
