"""What a file's name says of its role. The app imports this module, so it is light."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from stacklab.recipe.names import COMPRESSIONS, FORMATS

FileRole = Literal["train", "test", "sample", "labels"]

_TRAIN, _TEST = (rf"{word}(ing)?(_?(data|set|df))?" for word in ("train", "test"))
_LABELS = r"(labels?|targets?|y|outcomes?|outputs?|solutions?|answers?|(ground)?truth)"
_EXAMPLE, _SUBMISSION = r"(sample|example|template|format)", r"(submi(ssion|t)|sub(_|$))"
# For each role, from the surest pattern to the loosest. Names are matched with "_" between words.
_PATTERNS: dict[FileRole, tuple[str, ...]] = {
    "train": (_TRAIN, rf".+_{_TRAIN}", r"(.+_|x)?train.*"),
    "test": (_TEST, rf".+_{_TEST}", r"(.+_|x)?test.*"),
    "sample": (
        r"sample_?submi(ssion|t)|submission_?(format|sample|example|template)",
        r".*(sample|example).*sub.*|.*sub.*(sample|example).*|gender_submission|sample(_solution)?",
        rf".*{_EXAMPLE}_?({_SUBMISSION}|entry|solution|output|pred).*|.*{_SUBMISSION}_?{_EXAMPLE}.*",
        r"submi(ssion|t)(_?file)?",
    ),
    "labels": (r".*train.*", r"(.+_)?(labels?|targets?|y)"),
}


@dataclass(frozen=True)
class Source:
    """A file on disk, a folder of Parquet parts, or one member of a zip archive."""

    path: Path
    member: str | None = None

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name if self.member else self.path.name

    @property
    def folder(self) -> Path:
        return (self.path / (self.member or "")).parent

    def __str__(self) -> str:
        return f"{self.name} in {self.path.name}" if self.member else self.name


def split_name(name: str) -> tuple[str, str]:
    """A file's stem and the suffix of its format: ("train", ".csv") for train.CSV.gz."""
    path = PurePosixPath(name)
    if path.suffix.lower() in COMPRESSIONS:
        path = PurePosixPath(path.stem)
    return path.stem, path.suffix.lower()


def is_table(name: str) -> bool:
    known = split_name(name)[1] in FORMATS or name.lower().endswith(COMPRESSIONS)
    return known and not name.startswith((".", "~$"))  # macOS's metadata, Excel's lock files


def has_word(file: Source, pattern: str) -> bool:
    return any(re.search(rf"(^|_)({pattern})(_|$)", stem) for stem in _spellings(file))


def rank(role: FileRole, file: Source) -> int | None:
    """The first of the role's patterns that the name matches. The surest is 0."""
    if role == "labels" and (not names_labels(file) or has_word(file, r"\w*(test|val)\w*")):
        return None
    stems = _spellings(file)
    matches = (any(re.fullmatch(pattern, stem) for stem in stems) for pattern in _PATTERNS[role])
    return next((index for index, is_match in enumerate(matches) if is_match), None)


def named(role: FileRole, files: Iterable[Source]) -> list[Source]:
    """The files whose names point most surely to the role."""
    ranks = {file: found for file in files if (found := rank(role, file)) is not None}
    surest = min(ranks.values(), default=0)
    return [file for file in ranks if ranks[file] == surest]


def names_labels(file: Source) -> bool:
    """As y_train and trainLabels do, and train_with_labels does not."""
    pattern = rf"(^|_|{_TRAIN}|{_TEST}){_LABELS}(_|$|train|test)"
    is_qualified = has_word(file, "no|wo|with|without|and")
    return bool(re.search(pattern, _spellings(file)[0])) and not is_qualified


def in_one_format(files: Iterable[Source]) -> list[Source]:
    """Each table once, though it may be there as CSV, as Parquet and compressed."""

    def preference(file: Source) -> tuple[int, int]:
        suffix = split_name(file.name)[1]
        return FORMATS.index(suffix) if suffix in FORMATS else len(FORMATS), len(file.name)

    forms: dict[tuple[Path, str], list[Source]] = {}
    for file in files:
        forms.setdefault((file.folder, split_name(file.name)[0]), []).append(file)
    return [min(same, key=preference) for same in forms.values()]


def _spellings(file: Source) -> tuple[str, str]:
    """The stem in lower case; and again, with each capital taken to start a word."""
    stem = re.sub(r" ?\(\d+\)$", "", split_name(file.name)[0])  # a browser's second download
    plain = re.sub(r"[\W_]+", "_", stem)
    return plain.lower(), re.sub(r"(?<=[a-z])(?=[A-Z])", "_", plain).lower()
