from tests.service.kills import trial


def test_kill_9_loses_nothing_and_counts_nothing_twice(mosquitto):
    with trial(mosquitto, seed=0) as run:
        run.kill_in_a_checkpoint(10_000)
        run.kill_in_a_swap(5_000)
        run.kill_in_a_refit(5_000)
        run.kill_at_random(10_000)
        fatal = max(run.messages, 65_535) + 100  # a message after packet ids have wrapped
        run.kill_before_acknowledging(fatal + 4000 - run.messages, (fatal - 1) % 65_535 + 1)
        results, alerts, models = run.check()
    assert results > 65_535
    assert alerts > 10 and models > 2
