import contextlib
import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandbox.runners.errors import UnsupportedTaskError
from sandbox.runners.rewards import RewardError, read_reward
from sandbox.verifiers.pass_ratio import compute_pass_ratio

pytestmark = pytest.mark.no_database

TOKENS = [
    "=",
    " ",
    "\n",
    "1",
    "9" * 5000,
    " passed",
    " failed",
    " in 1s ",
    "pytest",
    "PASSED ",
    "Ran ",
    " tests",
    "OK",
    "✓",
    ",",
]


def test_pass_ratio_matches_reference_implementation(reference_directory):
    for line in (reference_directory / "data/cases/pass_ratio.jsonl").read_text().splitlines():
        case = json.loads(line)
        assert compute_pass_ratio(case["output"], case["reward"]).value == pytest.approx(
            case["pass_ratio"], abs=1e-4
        ), case["case"]


@pytest.mark.parametrize(
    ("output", "value", "parsed"),
    [
        ("=== 1 failed, 1 passed in 0.1s ===", 0.5, True),
        ("= 9 passed in 1s =\n=== 2 failed in 0.1s ===", 1, True),
        ("=== 1 passed, 3 skipped in 0.1s ===", 0.25, True),
        ("The file holds 7", 0, False),
    ],
)
def test_pass_ratio_uses_first_summary_and_falls_back_to_reward(output, value, parsed):
    ratio = compute_pass_ratio(output, 0.0)
    assert (ratio.value, ratio.parsed) == (value, parsed)


@given(st.lists(st.sampled_from(TOKENS) | st.text(max_size=3)).map("".join))
def test_pass_ratio_is_between_0_and_1_for_any_output(output):
    assert 0 <= compute_pass_ratio(output, 0.0).value <= 1


@pytest.mark.parametrize(
    "files", [{}, {"reward.txt": b" "}, {"reward.txt": b"nan"}, {"reward.json": b"1", "reward.txt": b"1"}]
)
def test_missing_or_unparsable_reward_raises(files):
    with pytest.raises(RewardError):
        read_reward(files)


@pytest.mark.parametrize(
    ("rewards", "expected"),
    [({"format": 1, "reward": 0.5}, 0.5), ({"accuracy": 1, "length": 0.2}, 1), ({"part_a": 1, "part_b": 0}, 0)],
)
def test_named_rewards_give_the_primary_reward_or_the_lowest(rewards, expected):
    assert read_reward({"reward.json": json.dumps(rewards).encode()}) == expected


def test_solution_with_mixed_unknown_rewards_is_unsupported():
    with pytest.raises(UnsupportedTaskError, match="several rewards"):
        read_reward({"reward.json": b'{"passed": 1, "errors": 0}'}, should_pass=True)
    assert read_reward({"reward.json": b'{"part_a": 0, "part_b": 0}'}, should_pass=True) == 0


@given(st.sampled_from(["reward.txt", "reward.json"]), st.binary() | st.text('{}[]":,reward0.1e9-').map(str.encode))
def test_arbitrary_reward_file_returns_finite_number_or_raises(name, content):
    with contextlib.suppress(RewardError):
        assert math.isfinite(read_reward({name: content}))
