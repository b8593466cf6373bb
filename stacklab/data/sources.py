"""Finding a run's input files. The app imports this module, so it loads no heavy library."""

import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from stacklab.errors import InputError, suggestion
from stacklab.recipe import Recipe

# Where one table comes in several forms, the earliest is read.
FORMATS = (".csv", ".tsv", ".parquet", ".pq", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods")
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zip")

# For each role, a strict pattern and then a loose one. Names are matched with "_" between words.
_NAME_PATTERNS = {
    "train": (r"train(ing)?(_?(data|set|df))?", r"(.+_)?train(ing)?(_?(data|set|df))?"),
    "test": (r"test(ing)?(_?(data|set|df))?", r"(.+_)?test(ing)?(_?(data|set|df))?"),
    "sample": (
        r"sample_?submi(ssion|t)|submission_?(format|sample|example|template)",
        r".*(sample|example).*sub.*|.*sub.*(sample|example).*|gender_submission|sample(_solution)?",
    ),
}
_PARQUET = (".parquet", ".pq")
_OOF_FORMATS = (".csv", ".tsv", ".parquet", ".pq", ".npy")


@dataclass(frozen=True)
class Source:
    """A file on disk, a folder of Parquet parts, or one member of a zip archive."""

    path: Path
    member: str | None = None

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name if self.member else self.path.name

    def __str__(self) -> str:
        return f"{self.name} in {self.path.name}" if self.member else self.name


@dataclass(frozen=True)
class Sources:
    name: str
    train: Source
    test: Source | None
    sample: Source | None
    extra: Source | None

    @property
    def paths(self) -> list[Path]:
        """Every input file on disk."""
        files = (self.train, self.test, self.sample, self.extra)
        paths = dict.fromkeys(file.path for file in files if file)
        return [
            part for path in paths for part in (parquet_parts(path) if path.is_dir() else [path])
        ]


def find_sources(recipe: Recipe) -> Sources:
    """The files of a recipe: those that its flags name, and the rest by their usual names."""
    if recipe.data is None:
        raise InputError("Name a competition folder or a training file, or pass --demo.")
    data = _existing(recipe.data)
    test, sample, extra = (
        source_at(path) if path else None for path in (recipe.test, recipe.sample, recipe.extra)
    )
    files = _candidate_files(data)
    is_one_table = _is_parquet_folder(data) and not _find_all("train", files)
    if is_one_table or (not data.is_dir() and len(files) <= 1):
        name, _ = split_name(data.name)
        if re.fullmatch(_NAME_PATTERNS["train"][0], name.lower()):
            name = data.resolve().parent.name
        return Sources(name, Source(data), test, sample, extra)
    if not (train := _find_one("train", files, "as DATA")):
        listed = ", ".join(file.name for file in files[:8]) or "no table"
        raise InputError(
            f"{data} has no training file such as train.csv (found: {listed}). "
            "Pass the training file itself, with --test FILE."
        )
    test = test or _find_one("test", files, "with --test")
    sample = sample or (_find_one("sample", files, "with --sample") if test else None)
    name = data.resolve().name if data.is_dir() else data.stem
    return Sources(name, train, test, sample, extra)


def source_at(path: Path) -> Source:
    if _existing(path).is_dir() and not _is_parquet_folder(path):
        raise InputError(f"{path} is a folder. Pass a file in it.")
    return Source(path)


def parquet_parts(folder: Path) -> list[Path]:
    """The files of a partitioned table, with part-2 before part-10, and without _SUCCESS."""

    def is_part(path: Path) -> bool:
        components = path.relative_to(folder).parts
        is_hidden = any(name.startswith((".", "_")) and "=" not in name for name in components)
        return not is_hidden and path.suffix.lower() in ("", *_PARQUET) and path.is_file()

    def natural_order(path: Path) -> str:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path))

    return sorted(filter(is_part, folder.rglob("*")), key=natural_order)


def _is_parquet_folder(path: Path) -> bool:
    """Whether this is a folder that is named as Parquet, or laid out as its writers do."""
    patterns = ("part*.parquet", "*=*/**/*.parquet")
    return path.is_dir() and (
        path.suffix.lower() in _PARQUET or any(any(path.glob(pattern)) for pattern in patterns)
    )


def is_competition(folder: Path) -> bool:
    """Whether a folder or a zip archive holds a training file under a usual name."""
    try:
        return bool(_find_all("train", _candidate_files(folder)))
    except InputError:
        return False


def samples() -> dict[str, Path]:
    """The bundled competition folders, Titanic first."""
    package = Path(__file__).resolve().parents[1]
    home = package / "sample_data"
    home = home if home.is_dir() else package.parent / "sample_data"
    folders = [train.parent for train in home.glob("*/train.csv")]
    return {f.name: f for f in sorted(folders, key=lambda f: (f.name != "titanic", f.name))}


def oof_files(folder: Path) -> dict[str, dict[str, Path]]:
    """For each model in an --oof folder, its "oof" and its "test" file."""
    if not _existing(folder).is_dir():
        raise InputError(f"--oof takes a folder of predictions, and {folder} is a file.")
    found: dict[str, dict[str, Path]] = {}
    for path in _listing(folder):
        stem, suffix = split_name(path.name)
        match = re.fullmatch(r"(?i)(?P<name>.+)[_.-](?P<part>oof|test)", stem)
        match = match or re.fullmatch(r"(?i)(?P<part>oof|test)[_.-](?P<name>.+)", stem)
        if match and suffix in _OOF_FORMATS:
            other = found.setdefault(match["name"], {}).setdefault(match["part"].lower(), path)
            if other != path:
                raise InputError(
                    f"{other.name} and {path.name} both hold predictions of {match['name']!r}. "
                    f"Keep one of them in {folder}."
                )
    return dict(sorted(found.items()))


def oof_names(folder: Path) -> list[str]:
    return [name for name, files in oof_files(folder).items() if "oof" in files]


def split_name(name: str) -> tuple[str, str]:
    """A file's stem and the suffix of its format: ("train", ".csv") for train.CSV.gz."""
    path = PurePosixPath(name)
    if path.suffix.lower() in COMPRESSIONS:
        path = PurePosixPath(path.stem)
    return path.stem, path.suffix.lower()


def tables_in(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if _is_table(PurePosixPath(name).name)]


def _is_table(name: str) -> bool:
    known = split_name(name)[1] in FORMATS or name.lower().endswith(COMPRESSIONS)
    return known and not name.startswith((".", "~$"))  # macOS's metadata, Excel's lock files


def _existing(path: Path) -> Path:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        nearby = suggestion(path.name, (file.name for file in path.parent.glob("[!.]*")))
        raise InputError(f"There is no file or folder {path}. {nearby}".strip()) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    return path


def _listing(folder: Path) -> list[Path]:
    try:
        return sorted(p for p in folder.iterdir() if not p.name.startswith(".") and p.is_file())
    except OSError as error:
        raise InputError(f"{folder} cannot be read: {error.strerror}.") from None


def _candidate_files(data: Path) -> list[Source]:
    if data.is_dir():
        files = [Source(path) for path in _listing(data) if _is_table(path.name)]
        folders = [Source(path) for path in sorted(data.glob("[!.]*/"))]
        named = (folder for role in _NAME_PATTERNS for folder in _find_all(role, folders))
        return files + [folder for folder in named if _is_parquet_folder(folder.path)]
    if data.suffix.lower() != ".zip":
        return []
    try:
        with zipfile.ZipFile(data) as archive:
            return [Source(data, member) for member in tables_in(archive)]
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        raise InputError(f"{data} cannot be read as a zip archive: {error}.") from None


def _normalized_stem(file: Source) -> str:
    stem = re.sub(r" ?\(\d+\)$", "", split_name(file.name)[0])  # a browser's second download
    return re.sub(r"[\W_]+", "_", stem.lower())


def _find_all(role: str, files: Iterable[Source]) -> list[Source]:
    for pattern in _NAME_PATTERNS[role]:
        if found := [file for file in files if re.fullmatch(pattern, _normalized_stem(file))]:
            return found
    return []


def _find_one(role: str, files: list[Source], how: str) -> Source | None:
    found = _find_all(role, files)
    tables = {(split_name(file.name)[0], PurePosixPath(file.member or "").parent) for file in found}
    if len(tables) > 1:  # one table in several formats is no ambiguity
        names = " and ".join(file.member or file.name for file in found[:4])
        raise InputError(f"{names} could each be the {role} file. Pass one {how}.")
    return min(found, key=_preference, default=None)


def _preference(file: Source) -> tuple[int, int]:
    suffix = split_name(file.name)[1]
    return FORMATS.index(suffix) if suffix in FORMATS else len(FORMATS), len(file.name)
