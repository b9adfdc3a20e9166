"""Reads the reward that a verifier wrote to /logs/verifier. A missing or invalid file is an error,
not a reward of 0.
"""

import json
import math
from collections.abc import Mapping

from mathvet.translation import gettext as _
from sandbox.runners.errors import UnsupportedTaskError

REWARD_FILES = ("reward.json", "reward.txt")  # The first one present is the only one read.
# Of several named rewards, the first of these counts. If there is none, the lowest reward counts.
_PRIMARY_REWARD_NAMES = ("reward", "accuracy", "correctness", "correct", "score")


class RewardError(Exception):
    """The reward file is missing or invalid. The message gives the reason."""


def read_reward(files: Mapping[str, bytes | None], *, should_pass: bool = False) -> float:
    """Return the reward in `files`, which maps a name to its content, or to None for a link, directory or oversized
    file.

    If `should_pass`, a low reward would be a finding. Raise UnsupportedTaskError if it may not be the one that counts.
    """
    name = next((name for name in REWARD_FILES if name in files), None)
    if name is None:
        raise RewardError(_("The verifier wrote neither reward.txt nor reward.json in /logs/verifier."))
    content = files[name]
    if content is None:
        raise RewardError(_("%(name)s is not a small, ordinary file.") % {"name": name})
    text = content.decode(errors="replace")
    if not text.strip():
        raise RewardError(_("%(name)s is empty.") % {"name": name})
    return _parse_json_reward(text, should_pass) if name == "reward.json" else _parse_text_reward(text)


def _parse_text_reward(text: str) -> float:
    try:
        reward = float(text)
    except ValueError:
        reward = math.nan
    if not math.isfinite(reward):
        raise RewardError(_("reward.txt does not hold one number."))
    return reward


def _parse_json_reward(text: str, should_pass: bool) -> float:
    try:
        rewards = json.loads(text, parse_int=float)
    except ValueError, RecursionError:
        rewards = None
    if not (isinstance(rewards, dict) and rewards and all(map(_is_number, rewards.values()))):
        raise RewardError(_("reward.json does not hold an object of numbers."))
    if primary_name := next((name for name in _PRIMARY_REWARD_NAMES if name in rewards), None):
        return float(rewards[primary_name])
    if should_pass and min(rewards.values()) < 1 <= max(rewards.values()):
        raise UnsupportedTaskError(_("reward.json has several rewards that differ. Name the one that counts “reward”."))
    return float(min(rewards.values()))


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)
