"""What a write has to make up for, given the server's copy and the state of the delivery."""

import pytest

from sessiontail.flusher.reconcile import compare, shortfall, text_hash
from sessiontail.hindsight.wire import Stored
from sessiontail.ledger.deliveries import Delivery
from sessiontail.model import Line
from sessiontail.policy.jsonl import encode

# The line between the first two is a relative's to deliver.
OURS = {n: Line("user", f"line {n}", f"2026-03-01T09:00:0{n}.000Z") for n in (0, 2, 3)}
A, B, C = map(encode, OURS.values())


def short_of(held, *, upto=4, appends=False, **state):
    delivery = Delivery(1, "http://server", "coding", **state)
    stored = Stored("pi:1", content_hash=text_hash(held), original_text="\n".join(held))
    return shortfall(OURS, compare(OURS, stored, delivery), delivery, upto, appends=appends)


def test_only_missing_lines_up_to_the_bound_are_new():
    assert short_of([A]) == ([A], {2: B, 3: C}, [], False)
    assert short_of([A], upto=3) == ([A], {2: B}, [], False)
    assert short_of([A, B], upto=3) is None


def test_what_a_failed_operation_left_is_written_again():
    assert short_of([A, B], delivered=1, suspect=True) == ([A, B], {3: C}, [B], True)


def test_an_unknown_operation_is_doubted_only_if_its_text_is_there():
    assert short_of([A], operation="id") == ([A], {2: B, 3: C}, [], False)
    assert short_of([A, B, C], delivered=1, operation="id") == ([A, B, C], {}, [B, C], True)


@pytest.mark.parametrize("cause", [{"appends": True}, {"suspect": True}])
def test_a_double_is_removed_only_where_we_may_have_caused_it(cause):
    assert short_of([A, B, C, C], delivered=4) is None
    assert short_of([A, B, C, C], delivered=4, **cause) == ([A, B, C], {}, [], True)
