"""What a driver reads when many children end at once."""

import pytest

from executions.engine.storage.claiming import read_messages
from executions.masking.sealing import seal_with
from executions.models import Signal
from tests.support.api import stored_run, stored_workflow

pytestmark = pytest.mark.django_db


def ended_children(*sealed_returns):
    workflow = stored_workflow()
    parent = stored_run(workflow, "Running")
    children = [
        stored_run(workflow, parent=parent, item_index=index, return_json='{"n":"***"}', sealed_return=sealed)
        for index, sealed in enumerate(sealed_returns)
    ]
    return [Signal.objects.create(execution=parent, kind="child_ended", child=each).pk for each in children]


def test_any_number_takes_two_queries_and_each_message_has_only_its_own_secrets(django_assert_num_queries):
    signals = ended_children(*(seal_with({"n": f"secret {n}"}, [f"secret {n}"]) for n in range(20)))

    with django_assert_num_queries(2):
        messages = read_messages(signals)

    assert {each.child.index: (each.child.return_data, each.secrets) for each in messages} == {
        n: ({"n": f"secret {n}"}, {f"secret {n}"}) for n in range(20)
    }


def test_one_unreadable_result_leaves_the_others_readable():
    signals = ended_children("not sealed with any key", seal_with({"n": "1"}, []))

    messages = {each.signal_id: each for each in read_messages(signals)}

    unreadable, readable = (messages[signal] for signal in signals)
    assert unreadable.child is None
    assert unreadable.text.startswith("A message to this run cannot be read.")
    assert readable.child.return_data == {"n": "1"}
