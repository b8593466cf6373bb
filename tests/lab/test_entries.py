"""The lab's file for arrays."""

import numpy as np
import pytest

from stacklab.lab import npz
from stacklab.lab.store import MemberRecord


@pytest.mark.parametrize("names", [None, ("oof", "test")])
def test_no_flipped_bit_in_a_header_or_the_directory_changes_what_is_read(tmp_path, names):
    path, oof, test = tmp_path / "entry.npz", np.arange(3000.0), np.arange(3.0)
    npz.save(path, MemberRecord(name="mine"), oof=oof, test=test)
    whole, damaged = path.read_bytes(), 0
    shape, directory = whole.index(b"(3000,)"), whole.index(b"PK\x01\x02")
    for place in (*range(shape, shape + 7), *range(directory, len(whole))):
        for bit in (1, 64):
            path.write_bytes(whole[:place] + bytes([whole[place] ^ bit]) + whole[place + 1 :])
            try:
                _, arrays = npz.load(path, MemberRecord, names)
            except npz.Damaged:
                damaged += 1
            else:
                assert np.array_equal(arrays["oof"], oof) and np.array_equal(arrays["test"], test)
    assert damaged > 100
