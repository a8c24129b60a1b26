import json

from hypothesis import example, given, settings
from hypothesis import strategies as st

from sessiontail.model import Line
from sessiontail.policy import jsonl

TIME = "2026-03-01T09:00:00.000Z"
pieces = st.tuples(st.text(max_size=12), st.integers(1, 900)).map(lambda each: each[0] * each[1])


def test_the_encoding_is_fixed():
    line = Line("user", 'Zoë: "a\\b"\n\t\0\x7f\x85\u2028 🙂', TIME)
    assert jsonl.encode(line) == (
        r'{"role":"user","content":"Zoë: \"a\\b\"\n\t\u0000\u007f\u0085\u2028 🙂",'
        f'"timestamp":"{TIME}"}}'
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(pieces, min_size=1, max_size=4).map("".join))
@example("\0" * 9000)
@example("x" * 2927)
def test_a_long_message_becomes_lines_that_fit_a_chunk_and_lose_nothing(text):
    lines = [jsonl.encode(Line("delegator", piece, TIME)) for piece in jsonl.split(text)]
    assert "".join(json.loads(line)["content"] for line in lines) == text
    assert max(map(len, lines)) < jsonl.CHUNK_SIZE


def test_it_is_cut_between_words():
    assert all(piece.endswith("word ") for piece in jsonl.split("word " * 2000))


def test_chunks_are_packed_greedily():
    assert jsonl.chunk_starts(["x" * n for n in (1499, 1499, 1, 2997, 2999)]) == [0, 2, 4]
