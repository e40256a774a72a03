import numpy as np
import pytest

from secondread.selection.optimizers import OPTIMIZERS, aquila, grey_wolf, particle_swarm
from secondread.selection.search import search


class Fixed:
    """Every uniform draw is `value`, every normal draw is 1, and every choice is the first."""

    def __init__(self, value):
        self.value = value

    def random(self, shape=(), dtype=float):
        return np.full(shape, self.value, dtype)

    def standard_normal(self, shape):
        return np.ones(shape)

    def integers(self, high, size):
        return np.zeros(size, int)


def last(moves, cost):
    return list(search(moves, cost))[-1]


def test_grey_wolf_moves_as_worked_out_by_hand():
    """With a = 2 and r = 0.25: A = -1 and C = 0.5, so y = x_L + |0.5 x_L - x|. s(u) >= r means u >= 0.39."""
    wolf, leaders = np.array([[0, 1, 0, 0]], bool), np.array([[0, 0, 1, 0], [0, 0, 0, 0], [0, 0, 0, 0]], bool)
    assert grey_wolf.move(wolf, leaders, 2, 2, Fixed(0.25)).tolist() == [[False, True, True, False]]
    # r = 0.75: A = 1, C = 1.5 and s(u) >= r means u >= 0.61. Variant 1 keeps the first leader's bits, and adds.
    assert grey_wolf.move(wolf, leaders, 2, 1, Fixed(0.75)).tolist() == [[False, True, True, False]]
    assert grey_wolf.move(wolf, leaders, 2, 2, Fixed(0.75)).tolist() == [[False] * 4]


@pytest.mark.parametrize(("variant", "low", "high"), [("grey_wolf_1", 0.46, 0.52), ("grey_wolf", 0.08, 0.14)])
def test_only_the_second_variant_can_shed_features(variant, low, high):
    """An independent implementation, on the same problem, ended at 49% and 11%."""
    best = last(OPTIMIZERS[variant](10, 8196, 100, np.random.default_rng(0)), lambda masks: masks.mean(axis=1))
    assert low < best.mask.mean() < high


def test_aquila_moves_as_worked_out_by_hand():
    x, best, levy = np.array([[0.2], [0.6]]), np.array([0.8]), 0.00696575
    assert aquila.move(x, best, 1, 4, Fixed(0.25))[0, 0] == pytest.approx(0.8 * 0.75 + 0.4 - 0.25 * 0.8)
    spiral = 15.00565 * (np.cos(0.005) - np.sin(0.005))
    assert aquila.move(x, best, 1, 4, Fixed(0.75))[1, 0] == pytest.approx(0.8 * levy + 0.2 + 0.75 * spiral)
    assert aquila.move(x, best, 3, 4, Fixed(0.25))[0, 0] == pytest.approx(0.1 * 0.4 - 0.25 + 0.025)
    expected = 3 ** (0.5 / 9) * 0.8 - 0.5 * 0.75 * 0.6 - 0.5 * levy + 0.75 * 0.5
    assert aquila.move(x, best, 3, 4, Fixed(0.75))[1, 0] == pytest.approx(expected)


def test_particles_move_as_worked_out_by_hand():
    x, v, own, best = (
        np.array([[0.5, 0.1, 0.9]]),
        np.array([[0.1, 0, 0.4]]),
        np.array([[0.6, 1, 0.9]]),
        np.array([0.2, 1, 1]),
    )
    moved, speed = particle_swarm.move(x, v, own, best, 0.9, Fixed(0.25))
    assert speed[0] == pytest.approx([0.09 + 0.05 - 0.15, 0.5, 0.36 + 0.05])
    assert moved[0] == pytest.approx([0.49, 0.6, 1])


@pytest.mark.parametrize("name", ["grey_wolf", "particle_swarm"])
def test_beats_random_search_on_a_planted_subset(name):
    rng = np.random.default_rng(0)
    for _ in range(5):
        planted = rng.random(60) < 0.3

        def cost(masks, planted=planted):
            return (masks != planted).mean(axis=1)

        assert last(OPTIMIZERS[name](10, 60, 40, rng), cost).cost < cost(rng.random((410, 60)) < 0.5).min()


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("seed", range(4))
def test_the_empty_subset_never_wins_and_none_is_scored_twice(name, seed):
    seen = []

    def cost(masks):
        seen.extend(map(tuple, masks))
        return masks.mean(axis=1)

    assert last(OPTIMIZERS[name](1, 2, 6, np.random.default_rng(seed)), cost).mask.any()
    assert len(seen) == len(set(seen))
    assert (False, False) not in seen
