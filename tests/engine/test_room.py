import gevent

from scraperd.engine.room import Room


def test_bodies_that_outgrow_the_room_together_all_finish_within_it_and_one_more():
    room, held, peaks = Room(100), {}, []

    def read(name):
        for size in (10, 40, 90):
            room.take(name, size)
            held[name] = size
            peaks.append(sum(held.values()))
            gevent.sleep(0)
        del held[name]
        room.release(name)

    gevent.joinall([gevent.spawn(read, n) for n in range(50)], timeout=30, raise_error=True)
    assert len(peaks) == 150 and 100 < max(peaks) <= 190


def test_one_that_is_killed_in_the_line_holds_up_nobody():
    room = Room(100)
    room.take("first", 60)
    large, small = gevent.spawn(room.take, "large", 90), gevent.spawn(room.take, "small", 30)
    gevent.sleep(0.001)
    assert not small.dead
    large.kill()
    room.release("large")
    small.get(timeout=30)


def test_while_it_is_shut_not_even_the_oldest_gets_more():
    room = Room(100)
    room.take("old", 10)
    room.shut(True)
    waiting = [gevent.spawn(room.take, holder, 20) for holder in ("old", "new")]
    gevent.idle()
    assert not any(each.ready() for each in waiting)
    room.shut(False)
    assert len(gevent.joinall(waiting, timeout=30)) == 2
