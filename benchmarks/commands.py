"""Benchmarks the commands on real rows with three simulated votes each."""

import json
import random
import shutil
from argparse import Namespace

from django.conf import settings

from benchmarks.batch_generator import vacuum_database
from benchmarks.harness import ResultTable, run_command, write_rows
from benchmarks.stub_model import run_stub_model

MAX_SIZE_FOR_ALL_FORMATS = 100_000
JUDGE_LIMIT = 1000


def run_benchmark(options: Namespace) -> None:
    table, work_directory, rng = ResultTable(), settings.MATHVET_HOME / "scratch", random.Random(0)
    for size in options.sizes:
        batch_arguments, rows_path = ("--batch", f"batch-{size}"), write_rows(options.rows, size)
        table.add_result("import", size, str(run_command("import", rows_path, *batch_arguments)))
        rows_path.unlink()
        work_directory.mkdir()
        with (
            (work_directory / "votes.csv").open("w") as votes_file,
            (work_directory / "said.jsonl").open("w") as predictions_file,
        ):
            votes_file.write("item,rater,question,answer\n")
            for row in range(size):
                labels = rng.choices(["correct", "logic_error", "computing_error"], [18, 1, 1], k=4)
                votes_file.writelines(f"{row},simulated-{rater},correct,{labels[rater]}\n" for rater in range(3))
                predictions_file.write(
                    json.dumps({"row": row, "generated_text": f"I checked it. Verdict: {labels[3]}"}) + "\n"
                )
        table.add_result(
            "import_votes", size, str(run_command("import_votes", work_directory / "votes.csv", *batch_arguments))
        )
        vacuum_database()
        table.add_result("agreement", size, str(run_command("agreement", *batch_arguments)))
        score_result = run_command(
            "score",
            work_directory / "said.jsonl",
            *batch_arguments,
            "--task",
            "answer_detection",
            "--model",
            "simulated",
        )
        table.add_result("score", size, str(score_result))
        with run_stub_model() as url:
            table.add_result(
                "endpoint", size, str(run_command("endpoint", "quick", "--url", url, "--model", f"quick-{size}"))
            )
            judge_result = run_command("judge", *batch_arguments, "--task", "answer_detection", "--limit", JUDGE_LIMIT)
            table.add_result(f"judge, {JUDGE_LIMIT:,} items", size, str(judge_result))
        table.add_result("adduser", size, str(run_command("adduser", f"person-{size}")))
        for format in ("jsonl", "hf", *("csv", "xlsx", "mathdebugger") * (size <= MAX_SIZE_FOR_ALL_FORMATS)):
            table.add_result(
                f"export {format}",
                size,
                str(run_command("export", *batch_arguments, "--format", format, "--out", work_directory / format)),
            )
        table.add_result(
            "backup, of every batch so far", size, str(run_command("backup", work_directory / "backup.zip"))
        )
        if size <= MAX_SIZE_FOR_ALL_FORMATS:
            restore_environment = {"MATHVET_HOME": str(work_directory / "restored"), "DATABASE_URL": ""}
            table.add_result(
                "restore, into SQLite",
                size,
                str(run_command("restore", work_directory / "backup.zip", **restore_environment)),
            )
        shutil.rmtree(work_directory)
    for name in ("doctor", "demo"):
        table.add_result(name, size, str(run_command(name)))
    table.print_results()
