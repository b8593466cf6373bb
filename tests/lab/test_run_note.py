"""--note belongs to one run, and not to its recipe."""

from pathlib import Path


def test_a_note_is_kept_shown_and_not_repeated(stacklab, make_folder):
    flags = [make_folder(), "--batch", "--json", "--models", "linear", "--folds", "2"]
    first = stacklab(*flags, "--note", "naïve [bold]try").json["run"]
    stacklab("export", "--recipe", "best.toml")
    assert "note" not in Path("best.toml").read_text("utf-8")
    again = stacklab("--batch", "--json", "--config", f".stacklab/runs/{first}/repeat.toml").json
    assert again["fits"]["trained"] == 0
    assert [run["note"] for run in stacklab("runs", "--json").json] == ["naïve [bold]try", ""]
    assert "naïve [bold]try" in stacklab("runs", first, again["run"]).out

    stacklab("runs", first, "--note", "edited")
    compared = stacklab("runs", first, again["run"]).out
    assert "edited" in compared and "naïve" not in compared


def test_a_note_in_another_encoding_loses_only_its_odd_bytes(stacklab, make_folder):
    flags = ["--batch", "--models", "linear", "--folds", "2", "--note", "caf\udce9 run"]
    assert stacklab(make_folder(), *flags).status == 0
    assert stacklab("runs", "--json").json[0]["note"] == "caf? run"
