"""Times MathVet through its pages, its API and its commands. docs/performance.md has the method and the figures."""

import argparse
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import django
import psycopg

BENCHMARK_NAMES = ("commands", "voting", "pages", "writing", "browser", "sandbox", "crowd")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(BENCHMARK_NAMES)}; all by default")
    parser.add_argument("--rows", type=Path, required=True, help="a JSON list of rows with a question and an answer")
    parser.add_argument("--tasks", type=Path, help="a parquet of tasks, for the parts sandbox and crowd")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--postgres", metavar="URL", help="also run on this server, in a database made for the run")
    parser.add_argument("--no-sqlite", action="store_true")
    parser.add_argument("--here", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.here:
        django.setup()
        import_module("mathvet.db.migration").migrate_if_needed()
        import_module(f"benchmarks.{options.here}").run_benchmark(options)
        return
    if unknown_names := set(options.parts) - set(BENCHMARK_NAMES):
        parser.error(f"no such part: {unknown_names.pop()}")
    for server_url in [*[""] * (not options.no_sqlite), *filter(None, [options.postgres])]:
        for benchmark_name in options.parts or BENCHMARK_NAMES:
            print(f"\n## {benchmark_name}, on {'PostgreSQL' if server_url else 'SQLite'}\n", flush=True)
            run_in_temporary_site(benchmark_name, server_url)


def run_in_temporary_site(benchmark_name: str, server_url: str) -> None:
    database = f"mathvet_benchmark_{os.getpid()}"
    with tempfile.TemporaryDirectory() as home_directory:
        environment = os.environ | {"MATHVET_HOME": home_directory, "DJANGO_SETTINGS_MODULE": "mathvet.settings"}
        environment |= {"DATABASE_URL": server_url and f"{server_url.rstrip('/')}/{database}", "CELERY_BROKER_URL": ""}
        execute_admin_sql(server_url, f"CREATE DATABASE {database}")
        try:
            subprocess.run(
                [sys.executable, "-m", "benchmarks", *sys.argv[1:], "--here", benchmark_name],
                env=environment,
                check=True,
            )
        finally:
            execute_admin_sql(server_url, f"DROP DATABASE {database} WITH (FORCE)")


def execute_admin_sql(server_url: str, statement: str) -> None:
    if server_url:
        with psycopg.connect(server_url, autocommit=True) as connection:
            connection.execute(statement)


if __name__ == "__main__":
    main()
