import numpy as np
import pytest

from seedproof.stats import Rewards, episodes_to_target, speedup

EPISODES = 100.0 * np.arange(1, 41)


def generate_rewards(rng, scale, seeds=10, noise=0.03, spread=0.2, episodes=EPISODES):
    """From -2 towards -1, with a time constant that varies by seed around `scale`."""
    own = scale * np.exp(spread * rng.standard_normal((seeds, 1)))
    curves = -1 - np.exp(-(episodes - 50) / own)
    return Rewards(episodes, curves + noise * rng.standard_normal(curves.shape))


def test_episodes_to_target_matches_reference_loop():
    curves = generate_rewards(np.random.default_rng(0), 400, noise=0)
    first, last = curves.rewards[:, 0].mean(), curves.rewards[:, -10:].mean()
    grid = np.arange(50, 3950, 0.1)
    expected = [
        grid[np.argmax(np.interp(grid, EPISODES - 50, own) >= first + 0.8 * (last - first))]
        for own in curves.rewards
    ]
    found = episodes_to_target(curves)
    assert found.runs == pytest.approx(expected, abs=0.1)
    assert found.estimate == pytest.approx(np.median(expected), abs=0.1)
    assert not found.still_rising


def test_interval_covers_population_median():
    rng = np.random.default_rng(1)
    truth = episodes_to_target(generate_rewards(rng, 400, seeds=3000), reps=1).estimate
    found = [episodes_to_target(generate_rewards(rng, 400), reps=400).interval for _ in range(200)]
    assert np.mean([low <= truth <= high for low, high in found]) >= 0.9


def test_seeds_below_target_count_as_slowest():
    curves = generate_rewards(np.random.default_rng(2), 400, noise=0)
    curves.rewards[:3] = -2
    found = episodes_to_target(curves)
    assert np.isinf(found.runs).tolist() == [True] * 3 + [False] * 7
    assert found.improved == (False,) * 3 + (True,) * 7
    assert found.estimate > np.median(found.runs[3:])
    assert found.interval[1] == np.inf


def test_noise_is_rarely_detected_as_improvement():
    rng = np.random.default_rng(3)
    found = [
        episodes_to_target(Rewards(EPISODES, rng.standard_normal((10, 40))), reps=1)
        for _ in range(200)
    ]
    assert np.mean([each.improves for each in found]) < 0.06
    assert all(each.improves == (each.estimate is not None) for each in found)


def test_outlier_checkpoint_does_not_reach_target():
    curves = generate_rewards(np.random.default_rng(4), 800, noise=0, spread=0)
    plain = episodes_to_target(curves).estimate
    curves.rewards[:, 2] = -1
    assert episodes_to_target(curves).estimate == pytest.approx(plain)


def test_plateau_noise_barely_raises_target():
    curves = generate_rewards(np.random.default_rng(7), 200, seeds=500, noise=0.3)
    assert episodes_to_target(curves, reps=1).best == pytest.approx(-1, abs=0.1)


def test_speedup_recovers_known_ratio():
    rng = np.random.default_rng(5)
    found = speedup(generate_rewards(rng, 200), generate_rewards(rng, 600))
    assert 2 < found.interval[0] < 2.7 < found.interval[1] < 4


def test_speedup_ignores_larger_budget():
    def line(checkpoints):
        return Rewards(EPISODES[:checkpoints], np.tile(EPISODES[:checkpoints], (3, 1)))

    found = speedup(line(12), line(40))
    assert (found.episodes, found.estimate) == (1200, 1)
    # Neither has levelled off, so either may in the end need any number of episodes.
    assert found.interval == (0, np.inf)


def test_speedup_is_undefined_without_improvement():
    flat = Rewards(EPISODES, np.ones((5, 40)))
    assert speedup(generate_rewards(np.random.default_rng(6), 200), flat).estimate is None


@pytest.mark.parametrize(
    ("curves", "message"),
    [
        (Rewards(EPISODES, np.ones((1, 40))), "needs 2 seeds"),
        (Rewards(EPISODES[:3], np.ones((5, 3))), "4 checkpoints"),
        (Rewards(EPISODES[::-1], np.ones((5, 40))), "must rise"),
    ],
)
def test_efficiency_rejects_invalid_curves(curves, message):
    with pytest.raises(ValueError, match=message):
        episodes_to_target(curves)
