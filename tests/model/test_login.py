from scraperd.model.login import FRESH_SECONDS, LOGIN_BURST, LOGIN_GAP, AuthFailures, Login


def test_past_a_burst_logins_are_spaced():
    login, now, gaps = Login(), 1000.0, []
    for _ in range(LOGIN_BURST + 3):
        gaps.append(login.schedule_next(now) - now)
        now += gaps[-1]
    assert gaps == [0] * LOGIN_BURST + [LOGIN_GAP] * 3


def test_a_url_is_not_blamed_for_sessions_that_ran_out_by_use_or_by_age():
    url = AuthFailures()
    for number in range(1, 10):
        done, now = (6, 0) if number % 2 else (5, 3600)
        login = Login(number=number, done_before=5)
        assert "log_in" in (login.next_action(url, done, now), login.next_action(url, done, now))
    assert not url.fresh_sessions


def test_a_url_is_not_blamed_when_the_results_that_used_its_sessions_up_are_committed_late():
    url = AuthFailures(last_session=1)
    for number in (2, 3):
        login = Login(number=number, done_before=5)
        assert [login.next_action(url, done, now=1) for done in (5, 7)] == ["requeue", "log_in"]


def test_after_two_unconfirmed_logins_there_is_no_third():
    login, url = Login(number=2, refusals=2, done_before=5), AuthFailures()
    assert [login.next_action(url, 6, now) for now in (1, 2)] == ["requeue", "fail"]
    later = [login.next_action(AuthFailures(), 7, FRESH_SECONDS + n) for n in range(11)]
    assert later == ["requeue"] * 10 + ["stop"]


def test_a_token_is_renewed_at_the_first_401_unless_it_is_new():
    login = Login(number=1, token="t")
    assert [login.next_action(AuthFailures(), 1, now) for now in (1, FRESH_SECONDS)] == ["requeue", "log_in"]
