import pyarrow as pa

from stacklab.data.read.added import with_columns, without_columns
from stacklab.data.read.formats import open_table
from stacklab.data.sources import Source
from stacklab.recipe import Recipe


def test_added_columns_read_as_if_the_file_held_them(tmp_path):
    (path := tmp_path / "t.csv").write_text("a;b\n1,5;x\n2,5;y\n3,5;z\n")
    with open_table(Source(path), Recipe()) as table:
        table = with_columns(table, pa.table({"b": ["p", None, "r"], "c": [0.5, 1.0, None]}))
        assert table.names == ["a", "b", "c"]
        assert table.head["c"] == table.column("c").values.to_pylist() == ["0,5", "1", ""]
        chunks = list(table.chunks(["c", "a", "b"], ["a", "c"], 2))
        assert [chunk["c"].values.to_pylist() for chunk in chunks] == [[0.5, 1.0], [None]]
        assert [chunk["b"].values.to_pylist() for chunk in chunks] == [["p", ""], ["r"]]
        assert without_columns(table, ["a"]).names == ["b", "c"]
