import pickle

import pytest

from unbunch import Decision, Reason, Status
from unbunch.control.packing import DECISIONS


def test_the_name_of_a_new_limit_outlasts_the_journal_and_a_worker_process():
    decision = Decision(Status.ADVISED, Reason("bridge_up"), "general")
    for kept in DECISIONS.unpack(DECISIONS.pack(decision)), pickle.loads(pickle.dumps(decision)):
        assert (kept.reason.value, kept) == ("bridge_up", decision)


def test_what_is_not_a_name_is_no_reason():
    with pytest.raises(ValueError, match="not a valid Reason"):
        Reason("\x00")
