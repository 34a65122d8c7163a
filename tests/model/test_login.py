from scraperd.model.login import LOGIN_BURST, LOGIN_GAP, AuthFailures, Login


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
