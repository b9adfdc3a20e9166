"""The producers of flags. A higher layer registers each one in its `models.py`, which Django always imports."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Producer:
    """A checker that flags items. `code` and `flag_codes` are stored, so they must never be renamed or reused."""

    code: str
    version: int  # increase it whenever the same input can give a different result
    flag_codes: tuple[str, ...]
    applies_to_row: bool = False  # its flags are stored on version 0, and hold for every version of the row
    marks_suspects: bool = False  # a flagged item is served first if the batch has `suspects_first`
    contradicts_answer: bool = False  # a flagged item whose answer is labelled correct goes to review

    def is_out_of_date(self, result_version: int) -> bool:
        return result_version < self.version


_producers: dict[str, Producer] = {}


def register_producer(producer: Producer) -> Producer:
    """Register and return `producer`. Raise ValueError if its code or one of its flag codes is taken."""
    if producer.code in _producers:
        raise ValueError(f"The producer code {producer.code!r} is already registered.")
    if taken_codes := set(producer.flag_codes) & set(list_flag_codes(list_producers())):
        raise ValueError(f"The flag codes {sorted(taken_codes)} are already registered.")
    _producers[producer.code] = producer
    return producer


def list_producers() -> list[Producer]:
    return list(_producers.values())


def list_flag_codes(producers: Iterable[Producer]) -> list[str]:
    return [code for producer in producers for code in producer.flag_codes]


def get_flag_producer(flag_code: str) -> Producer:
    """Return the producer of `flag_code`. Raise LookupError if there is none."""
    for producer in _producers.values():
        if flag_code in producer.flag_codes:
            return producer
    raise LookupError(f"No producer has registered the flag code {flag_code!r}.")
