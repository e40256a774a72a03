from hypothesis import example, given
from hypothesis import strategies as st

from secondread.text import decode


@given(st.text(st.characters(min_codepoint=97, max_codepoint=0x500, categories=["L"]), max_size=4))
@example("xɚx")
def test_utf_8_is_never_taken_for_a_windows_encoding(name):
    assert decode(f"label,patient\nx,{name}\n".encode()) == f"label,patient\nx,{name}\n"
