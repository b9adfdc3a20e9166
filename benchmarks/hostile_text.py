"""Checks that the parsers run in linear time: `python -m benchmarks.hostile_text`."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from annotator.rendering import render_markdown, split_steps
from annotator.taxonomy import PRIMARY_SIDE
from mathvet.errors import UserError
from review.fixes.diffs import diff_words
from review.llm.scoring.replies import parse_reply
from review.llm.scoring.scoring_views import SCORING_VIEWS
from review.llm.suggestions.prompts import parse_fix_reply
from sandbox.bundles import pack_bundle, unpack_bundle
from sandbox.runners import Limits
from sandbox.runners.rewards import RewardError, read_reward
from sandbox.runners.task import read_task
from sandbox.verifiers.pass_ratio import compute_pass_ratio
from sandbox.verifiers.repair import parse_expected_answer, repair_task

BASE_SIZE, SIZE_FACTOR = 10_000, 8
# With `SIZE_FACTOR` = 8, linear time grows 8 times and quadratic time 64 times.
MAX_TIME_RATIO = 20
NOISE_SECONDS = 0.002

MARKUP_FRAGMENTS = [
    *["$", "$$", "$a", "$1", "\\", "\\(", "\\[", "\\)", "{", "}", "**", "**a", "*", ">", "`", "`a", "```"],
    *["|", "-", "#", ".", "1", "&", "=", "[asy]", "[/asy]", "\\boxed{", "\\begin", "\\hline"],
    *["\\begin{align}", "\\begin{tabular}{c}", "\\end{tabular}", "\\textbf{", "\\\\", "$x$ ", "$$x$$", " ", "\t", "\n"],
    *[
        "- ",
        "1. ",
        "- a\n",
        "1. a\n",
        "1. a\n2. b\n",
        "a:\n1. b\n",
        "Step 1\n",
        "|-|\n",
        "a|b\n",
        "```a\n",
        "A b. ",
        "\n ",
    ],
]
REPLY_FRAGMENTS = [
    "a",
    "correct ",
    "not ",
    "no ",
    "verdict:",
    "logic error ",
    "<think>",
    "<problem>",
    "boxed",
    ", ",
    "不",
    "'",
]
OUTPUT_FRAGMENTS = [
    "= ",
    "= 1 passed ",
    "= 1 passed, ",
    "1 ",
    "PASSED ",
    "Ran 1 test",
    "FAILED (",
    "error",
    "[",
    '{"a":',
    "OK\n",
]
SCRIPT_FRAGMENTS = [
    'echo "',
    'expected="',
    '"',
    "'",
    "$(",
    "\\\n",
    "<<E\n",
    "(",
    "pip install ",
    "a;",
    "RUN a\n",
    "EXPECTED = ",
]
DELIMITER_PAIRS = [
    ("", ""),
    ("$", "$"),
    ("\\(.", "x\\)"),
    ("**a", ""),
    ("#", "\na"),
    ("```\n", "x"),
    ("a|b\n-|-\n", ""),
]
DELIMITER_PAIRS += [("\\begin{tabular}{c}", "\\end{tabular}"), ("\\begin{tabular}{", "}a\\end{tabular}")]


def build_repeated_text(prefix: str, fragment: str, suffix: str, size: int) -> str:
    return prefix + fragment * (size // len(fragment)) + suffix


def build_nested_text(opener: str, closer: str, size: int) -> str:
    depth = size // len(opener + closer)
    return opener * depth + "x" + closer * depth


def iter_text_generators() -> Iterator[Callable[[int], str]]:
    yield from (
        partial(build_repeated_text, prefix, fragment, suffix)
        for prefix, suffix in DELIMITER_PAIRS
        for fragment in MARKUP_FRAGMENTS
    )
    yield partial(build_nested_text, "\\boxed{", "}")
    yield from (
        partial(build_nested_text, f"\\begin{{{name}}}{{c}}", f"\\end{{{name}}}") for name in ("tabular", "array", "x")
    )
    yield lambda size: "".join(f"{' ' * depth}- a\n" for depth in range(int((2 * size) ** 0.5)))
    yield lambda size: "".join(f"{'`' * length}a\n" for length in range(int((2 * size) ** 0.5), 0, -1))


def render_and_split_text(text: str) -> None:
    render_markdown(text)
    split_steps(text)


def parse_model_reply(text: str) -> None:
    for task in ("answer_detection", "answer_type"):
        parse_reply(SCORING_VIEWS[task], text)
    parse_fix_reply(text, [PRIMARY_SIDE], True)


def parse_verifier_output(text: str) -> None:
    compute_pass_ratio(text, 0.0)
    compute_pass_ratio(f"pytest {text}", 0.0)
    with suppress(RewardError):
        read_reward({"reward.json": text.encode()})


def parse_bundle(text: str) -> None:
    names = ("tests/test.sh", "tests/test_state.py", "solution/solve.sh", "environment/Dockerfile")
    with suppress(UserError):
        files = unpack_bundle(pack_bundle(dict.fromkeys(names, text.encode())))
        parse_expected_answer(files)
        read_task(files, Limits())
        repair_task(files)


def compute_diff(text: str) -> None:
    diff_words(f"a {text} b", f"b {text[::-1]} a")


def iter_cases() -> Iterator[tuple[Callable[[str], None], Callable[[int], str]]]:
    yield from ((render_and_split_text, generate_text) for generate_text in iter_text_generators())
    for parser, fragments in (
        (parse_model_reply, REPLY_FRAGMENTS),
        (parse_verifier_output, OUTPUT_FRAGMENTS),
        (parse_bundle, SCRIPT_FRAGMENTS),
    ):
        yield from (
            (parser, partial(build_repeated_text, "", fragment, "")) for fragment in [*fragments, *MARKUP_FRAGMENTS]
        )
    yield from ((compute_diff, partial(build_repeated_text, "", fragment, "")) for fragment in MARKUP_FRAGMENTS)


def measure_cpu_seconds(parser: Callable[[str], None], text: str) -> float:
    start_time = time.process_time()
    parser(text)
    return time.process_time() - start_time


def main() -> int:
    results = []
    for parser, generate_text in iter_cases():
        small_seconds, large_seconds = (
            measure_cpu_seconds(parser, generate_text(size)) for size in (BASE_SIZE, BASE_SIZE * SIZE_FACTOR)
        )
        results.append(
            (large_seconds / max(small_seconds, NOISE_SECONDS), large_seconds, parser.__name__, generate_text(60))
        )
    results.sort(reverse=True)
    for time_ratio, seconds, name, sample in results[:5]:
        print(f"{time_ratio:5.1f}x  {seconds:.3f} s  {name}  {sample!r}")
    print(
        f"{len(results)} shapes at {SIZE_FACTOR}x the length; "
        f"the slowest took {max(result[1] for result in results):.3f} s"
    )
    return int(results[0][0] > MAX_TIME_RATIO)


if __name__ == "__main__":
    sys.exit(main())
