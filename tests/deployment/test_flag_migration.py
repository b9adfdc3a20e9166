import json
import zipfile

import pytest

from tests.deployment.test_backups import STORED_BACKUPS, read_backup

pytestmark = pytest.mark.no_database

FINDINGS_BY_BIT = {
    **{1: "unsolvable", 2: "mangled_answer", 4: "accepts_wrong", 8: "binary_signal"},
    **{16: "wrong_signal", 32: "spoofable", 64: "no_reward", 128: "timeout"},
}
EVIDENCE_COLUMNS = ("output_differs", "code_fails", "final_answer_differs")


def write_backup_with_finding_bits(path, finding_bits):
    """Copy the backup of release 0.1 to `path`, with `finding_bits` set on its tasks and on its first audits."""
    with zipfile.ZipFile(STORED_BACKUPS[0]) as source, zipfile.ZipFile(path, "w") as target:
        tables = json.loads(source.read("mathvet-backup.json"))["tables"]
        for name in source.namelist():
            data, table = source.read(name), name.removeprefix("tables/").removesuffix(".jsonl")
            if table in ("sandbox_task", "sandbox_audit"):
                rows = [json.loads(line) for line in data.splitlines()]
                for row, bits in zip(rows, finding_bits, strict=False):
                    row[tables[table]["columns"].index("finding_bits")] = bits
                data = "".join(json.dumps(row) + "\n" for row in rows)
            target.writestr(name, data)


def decode_finding_bits(bits):
    return [code for bit, code in FINDINGS_BY_BIT.items() if bits & bit]


def test_flags_findings_and_suspects_of_release_0_1_are_converted(installation, tmp_path):
    # Each of the eight bits is set on a different subset of the four tasks.
    write_backup_with_finding_bits(tmp_path / "old.zip", [0b01010101, 0b01100110, 0b01111000, 0b10000000])
    installation.run_command("restore", tmp_path / "old.zip")
    old, new = read_backup(tmp_path / "old.zip")[0], read_backup(installation.run_command("backup")["path"])[0]

    original_ids = {item["row"]: item["id"] for item in old["annotator_item"] if item["version"] == 0}
    expected_flags = {
        *(
            (row["item_id"], "evidence", code)
            for row in old["sandbox_itemevidence"]
            for code in EVIDENCE_COLUMNS
            if row[code]
        ),
        *(
            (task["item_id"], "audit", code)
            for task in old["sandbox_task"]
            for code in decode_finding_bits(task["finding_bits"])
        ),
        *(
            (original_ids[row], "predictions", "predicted_error")
            for run in old["review_run"]
            for row, mark in enumerate(run["marks"])
            if mark == "1" and run["task_name"].endswith("detection")
        ),
    }
    flags = new["annotator_itemflag"]
    assert {(flag["item_id"], flag["producer"], flag["code"]) for flag in flags} == expected_flags
    assert {(flag["producer"], flag["producer_version"]) for flag in flags} == {
        ("evidence", 1),
        ("audit", 1),
        ("predictions", 1),
    }
    assert {item["id"] for item in old["annotator_item"] if item["suspect"]} <= {flag["item_id"] for flag in flags}
    assert {audit["id"]: json.loads(audit["finding_codes"]) for audit in new["sandbox_audit"]} == {
        audit["id"]: decode_finding_bits(audit["finding_bits"]) for audit in old["sandbox_audit"]
    }
    assert {task["audit_version"] for task in new["sandbox_task"]} == {1}
    assert {row["item_id"]: (row["result"], row["version"]) for row in new["sandbox_itemevidence"]} == {
        row["item_id"]: (row["result"], 1) for row in old["sandbox_itemevidence"]
    }
