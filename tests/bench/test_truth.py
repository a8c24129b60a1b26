"""The benchmark's check has to fail a wrong archive, or a fast wrong answer would pass."""

import pytest

from bench import history, truth
from sessiontail.ledger import open_ledger

A_PROMPT = "(SELECT min(id) FROM lines WHERE role = 'user' AND content GLOB '*mk_u*')"
FAULTS = {
    f"DELETE FROM lines WHERE id = {A_PROMPT}": "in place of",
    f"UPDATE lines SET role = 'assistant' WHERE id = {A_PROMPT}": "in place of",
    f"UPDATE lines SET content = content || content WHERE id = {A_PROMPT}": "in place of",
    f"UPDATE lines SET content = content || 'mk_t00_thnk' WHERE id = {A_PROMPT}": "mk_t00_thnk",
    "UPDATE documents SET project = 'another'": "another",
    "UPDATE documents SET line_count = 0 WHERE number = 1": "is missing",
    "INSERT INTO search (search) VALUES ('delete-all')": "search misses",
}


def test_a_backfill_passes_and_each_fault_in_its_archive_fails(machine, tmp_path):
    history.write_year(machine.home, 3_000_000)
    assert machine.run("backfill").code == 0

    truth.check(machine.home, machine.state)

    for fault, complaint in FAULTS.items():
        with open_ledger(machine.state) as ledger, open_ledger(tmp_path) as copy:
            ledger.connection.backup(copy.connection)
            copy.connection.execute(fault)
        with pytest.raises(truth.WrongArchiveError, match=complaint):
            truth.check(machine.home, tmp_path)
