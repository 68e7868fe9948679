from railgraph.core.limit import Limit


def test_places_go_to_those_who_waited_longest():
    limit = Limit(1)
    assert limit.try_acquire()
    first, gone, last = limit.request(), limit.request(), limit.request()
    limit.withdraw(gone)
    limit.release()
    assert (first.done(), last.done(), limit.try_acquire()) == (True, False, False)
    limit.withdraw(first)  # granted meanwhile, so it is given back
    assert last.done()


def test_a_resize_admits_more_or_waits_for_holders_to_leave():
    limit = Limit(1)
    tickets = [limit.request() for _ in range(4)]
    limit.resize(3)
    assert [ticket.done() for ticket in tickets] == [True, True, True, False]
    limit.resize(2)
    limit.release()
    assert not tickets[3].done()
    limit.release()
    assert tickets[3].done()
