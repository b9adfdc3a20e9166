from hypothesis import given
from hypothesis import strategies as st

from mathvet.db.frozen import escape_text, unescape_text


@given(st.text(st.sampled_from("\0\ufdd00a")))
def test_arbitrary_text_is_stored_without_nul_and_round_trips(text):
    assert "\0" not in escape_text(text)
    assert unescape_text(escape_text(text)) == text
