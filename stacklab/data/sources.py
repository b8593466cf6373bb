"""Finding a run's input files. The app imports this module, so it loads no heavy library."""

import filecmp
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePosixPath

from stacklab.data.file_names import (
    FileRole,
    has_word,
    in_one_format,
    is_table,
    named,
    names_labels,
    rank,
)
from stacklab.data.file_names import Source as Source
from stacklab.data.file_names import split_name as split_name
from stacklab.errors import InputError, suggestion
from stacklab.recipe import Recipe

_PARQUET = (".parquet", ".pq")
_OOF_FORMATS = (".csv", ".tsv", ".parquet", ".pq", ".npy")
_LOOSE = 2  # the rank of a name that only has the role's word somewhere


@dataclass(frozen=True)
class Sources:
    """What flags and names decide. Where they leave a role open, columns decide among `others`."""

    name: str
    train: Source | None
    test: Source | None
    samples: tuple[Source, ...]  # several if their names are as good
    extra: Source | None
    labels: Source | None
    joins: tuple[Source, ...] = ()
    others: tuple[Source, ...] = ()
    is_folder: bool = False  # if not, what lies beside the data may be for something else

    @property
    def sample(self) -> Source | None:
        return next(iter(self.samples), None)

    @property
    def paths(self) -> list[Path]:
        """Every input file on disk, and those that are likely to become one."""
        tests = [] if self.test else named("test", self.others)
        likely = [*tests, *named("labels", self.others)] if self.train else self.others
        chosen = self.train, self.test, *self.samples, self.extra, self.labels, *self.joins
        paths = dict.fromkeys(file.path for file in (*chosen, *likely) if file)
        return [
            part for path in paths for part in (parquet_parts(path) if path.is_dir() else [path])
        ]


def find_sources(recipe: Recipe) -> Sources:
    """The files of a recipe: those that its flags name, and the rest by their usual names."""
    if recipe.data is None:
        raise InputError("Name a competition folder or a training file, or pass --demo.")
    data = _existing(recipe.data)
    paths = recipe.test, None if declines_sample(recipe) else recipe.sample
    given = [source_at(path) if path else None for path in (*paths, recipe.extra, recipe.labels)]
    test, sample, extra, labels = given
    joins = tuple(map(source_at, recipe.join_files))
    files = _tables_at(data)
    is_one_table = _is_parquet_folder(data) and not named("train", files)
    is_folder = not is_one_table and (data.is_dir() or len(files) > 1)
    files = _with_nested(data, files) if is_folder else _samples_and_labels(data, recipe.test)
    train = None if is_folder else Source(data)
    in_use = {file.path.resolve() for file in (train, *given, *joins) if file}
    files, joined = in_one_format(files), {file.path.resolve() for file in joins}
    if is_folder:
        unjoined = [file for file in files if file.path.resolve() not in joined]
        train = _only(trains := _by_name("train", unjoined) or _by_name("train", files))
    others = [file for file in files if file != train and file.path.resolve() not in in_use]
    others = [file for file in others if not _is_earlier_output(file, train, recipe)]
    samples = sorted(named("sample", others), key=lambda file: len(file.name))
    others = [file for file in others if file not in samples]
    if is_folder:
        n_tables = len(others) + bool(test or ((samples or sample) and not trains))
        are_apart = len({file.folder for file in trains}) > 1  # as several competitions are
        if are_apart or (train is None and n_tables <= max(len(trains), 1)):
            raise no_training_file(data, files)
        test = test or _test_by_name(train, others)
        others = [file for file in others if file != test]
    samples = [sample] if sample else [] if recipe.sample else samples
    name = _name_of(data, is_folder=is_folder)
    return Sources(
        name, train, test, tuple(samples), extra, labels, joins, tuple(others), is_folder
    )


def declines_sample(recipe: Recipe) -> bool:
    """Whether this is --sample none, which a recipe takes for a path like any other."""
    path = recipe.sample
    return path is not None and path.name.lower() == "none" and not path.exists()


def no_training_file(data: Path, files: list[Source]) -> InputError:
    if len(trains := _by_name("train", files)) > 1:
        return ambiguity("train", trains, "as DATA, with --test FILE")
    listed = ", ".join(file.name for file in files[:8]) or "no table"
    return InputError(
        f"{data} has no training file such as train.csv (found: {listed}). "
        "Pass the training file itself, with --test FILE."
    )


def ambiguity(role: FileRole, files: list[Source], how: str) -> InputError:
    names = [file.member or file.name for file in files]
    if len(set(names)) < len(names):
        names = [f"{file.folder.name}/{file.name}" for file in files]
    return InputError(f"{' and '.join(names[:4])} could each be the {role} file. Pass one {how}.")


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
        files = _tables_at(folder)
    except InputError:
        return False
    trains = _by_name("train", files)
    return bool(trains) and (rank("train", trains[0]) != _LOOSE or bool(named("test", files)))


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


def tables_in(archive: zipfile.ZipFile) -> list[str]:
    return [name for name in archive.namelist() if is_table(PurePosixPath(name).name)]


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


def _tables_at(data: Path) -> list[Source]:
    if data.is_dir():
        files = [Source(path) for path in _listing(data) if is_table(path.name)]
        folders = [Source(path) for path in sorted(data.glob("[!.]*/"))]
        roles: list[FileRole] = ["train", "test", "sample", "labels"]
        with_role = dict.fromkeys(folder for role in roles for folder in named(role, folders))
        return files + [folder for folder in with_role if _is_parquet_folder(folder.path)]
    if data.suffix.lower() != ".zip":
        return []
    try:
        with zipfile.ZipFile(data) as archive:
            return [Source(data, member) for member in tables_in(archive)]
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        raise InputError(f"{data} cannot be read as a zip archive: {error}.") from None


def _with_nested(data: Path, files: list[Source]) -> list[Source]:
    """If no table at the top is the training file, those in folders and archives are added."""
    if not data.is_dir() or any(not _members(file) for file in _by_name("train", files)):
        return files
    folders = [path for path in sorted(data.glob("[!._]*/")) if not _is_parquet_folder(path)]
    if not files and len(folders) == 1 and not folders[0].is_symlink():
        return _with_nested(folders[0], _tables_at(folders[0]))
    files = [*files, *(file for folder in folders for file in _tables_at(folder))]
    return [table for file in files for table in _members(file) or [file]]


def _members(file: Source) -> list[Source]:
    """Of an archive that holds several tables."""
    with suppress(InputError):
        if file.path.is_file() and len(members := _tables_at(file.path)) > 1:
            return members
    return []


def _samples_and_labels(data: Path, test: Path | None) -> list[Source]:
    """Beside a lone file, whose folder may hold anything else."""
    files = []
    for folder in dict.fromkeys(path.resolve().parent for path in (data, test) if path):
        with suppress(InputError):
            files += _tables_at(folder)
    labels = named("labels", files) if named("train", [Source(data)]) else []
    return [*labels, *(file for file in files if test and _may_be_sample(file))]


def _may_be_sample(file: Source) -> bool:
    return bool(named("sample", [file])) or has_word(file, r"submi(ssion|t)")


def _by_name(role: FileRole, files: list[Source]) -> list[Source]:
    """A name such as power_output_train is a last resort, since y_train is named likewise."""
    return named(role, (file for file in files if not names_labels(file))) or named(role, files)


def _test_by_name(train: Source | None, files: list[Source]) -> Source | None:
    """It must be named as the training file is. Beside train.csv, test_notes.csv is unlikely."""
    if train is None or (test := _only(_by_name("test", files))) is None:
        return None
    is_looser = rank("test", test) == _LOOSE != rank("train", train)
    return None if is_looser or names_labels(test) > names_labels(train) else test


def _only(files: list[Source]) -> Source | None:
    return files[0] if len(files) == 1 else None


def _name_of(data: Path, *, is_folder: bool) -> str:
    if is_folder:
        return data.resolve().name if data.is_dir() else data.stem
    is_plain = rank("train", Source(data)) == 0
    return data.resolve().parent.name if is_plain else split_name(data.name)[0]


def _is_earlier_output(file: Source, train: Source | None, recipe: Recipe) -> bool:
    """Some hosts name their sample submission.csv, as stacklab names what it writes.

    The lab knows its own. Without the lab, the file at --out is taken for predictions if it is
    newer than the data and its last column varies, unless it is named as test rows or labels are.
    """
    path = file.path
    with suppress(OSError):
        is_out = path.resolve() == recipe.out.resolve()
        if file.member or rank("sample", file) in (0, 1):
            return False
        if not (is_out or named("sample", [file])):
            return False
        kept = recipe.lab.glob("runs/*/submission.csv")
        if any(filecmp.cmp(path, submission, shallow=False) for submission in kept):
            return True
        is_newer = train is not None and path.stat().st_mtime > train.path.stat().st_mtime + 1
        if is_out and rank("test", file) != 0 and rank("labels", file) is None:
            with path.open("rb") as lines:
                rows = [re.split(rb"[,;\t]", line.strip()) for line in islice(lines, 1, 1000)]
            return not rows or (is_newer and len({row[-1] for row in rows}) > 1)
    return False


def tables_beside(data: Path) -> list[Path]:
    """Those in a competition's folder, or in that of a training file, for a user to choose from."""
    with suppress(InputError):
        return [file.path for file in _tables_at(data if data.is_dir() else data.parent)]
    return []
