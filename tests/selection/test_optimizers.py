import numpy as np
import pytest
from scipy.stats import binomtest

from secondread.selection.optimizers import (
    OPTIMIZERS,
    SWARMS,
    aquila,
    bat,
    firefly,
    grey_wolf,
    hunger_games,
    moth_flame,
    particle_swarm,
    transient_search,
    whale,
)
from secondread.selection.search import capped, search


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
    assert low < best.position.mean() < high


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


def test_whales_move_as_worked_out_by_hand():
    """r = 0.25 gives A = -a / 2 and C = 0.5; r = 0.75 gives the spiral with l = 0.5."""
    x, best = np.array([[0.2], [0.6]]), np.array([0.8])
    assert whale.move(x, best, 1, Fixed(0.25))[1, 0] == pytest.approx(0.8 + 0.5 * abs(0.4 - 0.6))
    assert whale.move(x, best, 2, Fixed(0.25))[1, 0] == pytest.approx(0.2 + abs(0.1 - 0.6))
    assert whale.move(x, best, 2, Fixed(0.75))[1, 0] == pytest.approx(0.8 - 0.2 * 1.6487213)


def test_moths_move_as_worked_out_by_hand():
    """4 - 2 x 3 / 4 = 2.5 rounds up to three flames. l = 1 - 2.5 r = 0.5."""
    flames = np.array([[0.9], [0.7], [0.3], [0.1]])
    expected = np.array([0.9, 0.7, 0.3, 0.3]) - 1.6487213 * np.array([0.4, 0.2, 0.2, 0.2])
    assert moth_flame.move(np.full((4, 1), 0.5), flames, 2, 4, Fixed(0.2))[:, 0] == pytest.approx(expected)


def test_fireflies_move_as_worked_out_by_hand():
    """Each flight adds alpha (r - 0.5) = 0.1. The two brightest tie, and stay."""
    moved = firefly.move(np.array([[0.0], [0.5], [1.0]]), np.array([0.1, 0.1, 0.3]), 0.4, Fixed(0.75))
    first = 1 - (0.2 + 0.8 * 0.36787944) + 0.1
    second = first + (0.2 + 0.8 * np.exp(-((0.5 - first) ** 2))) * (0.5 - first) + 0.1
    assert moved[:, 0] == pytest.approx([0, 0.5, second])


def test_bats_move_and_quieten_as_worked_out_by_hand():
    x, v, loudness = np.array([[0.5], [0.6]]), np.array([[0.1], [0.0]]), np.array([0.2, 0.6])
    tried, speed = bat.move(x, v, np.array([0.3]), loudness, np.array([0.9, 0.1]), Fixed(0.25))
    assert speed[:, 0] == pytest.approx([0.1 + 0.5 * 0.2, 0.5 * 0.3])
    assert tried[:, 0] == pytest.approx([0.7, 0.3 - 0.5 * 0.4])
    # Accepting the first move takes the loudness from 1.45 to 1.305 and the pulse below r, so the next is local.
    moves = bat.bat(1, 1, 2, Fixed(0.45))
    next(moves), moves.send(np.ones(1))
    assert moves.send(np.ones(1))[0, 0] == pytest.approx(0.45 - 0.1 * 1.305)


def test_the_hungry_move_as_worked_out_by_hand():
    x, best, hunger = np.array([[0.2], [0.6]]), np.array([0.8]), np.array([1.0, 3.0])
    moved = hunger_games.move(x, best, np.array([0.0, 2.0]), hunger, 1, Fixed(0.75))  # R = 0.5; E = 1 and 0.27
    assert moved[:, 0] == pytest.approx([0.8 - 0.75 * 0.95021293 * 0.6, 0.8 + 0.75 * 0.63212056 * 0.2])
    assert hunger_games.move(x, best, np.zeros(2), hunger, 1, Fixed(0.01))[:, 0] == pytest.approx([0.4, 1.2])
    assert hunger_games.move(x, best, np.zeros(2), np.zeros(2), 1, Fixed(0.5))[:, 0] == pytest.approx([0.8, 0.8])


def test_transients_move_as_worked_out_by_hand():
    """With z = 0.25: r = 0.25 gives Q = -1/8 and C = 17/16; r = 0.75 gives Q = 1/8 and C = 19/16."""
    x, best = np.array([[0.2]]), np.array([0.8])
    assert transient_search.move(x, best, 0.25, Fixed(0.25))[0, 0] == pytest.approx(0.8 - 1.13314845 * 0.65)
    assert transient_search.move(x, best, 0.25, Fixed(0.75))[0, 0] == pytest.approx(0.8 + 0.8824969 * 2**0.5 * 0.75)


@pytest.mark.parametrize("name", SWARMS)
@pytest.mark.parametrize("share", [0.25, 0.5])
def test_against_random_search_on_a_planted_subset(name, share):
    """Three are ahead only where few columns are planted, since they mostly shift all coordinates one way."""
    rng, gains = np.random.default_rng(0), []
    for _ in range(60):
        planted = rng.permutation(40) < 40 * share
        swarm, chance = (
            last(OPTIMIZERS[one](15, 40, 20, rng), lambda masks, p=planted: (masks != p).mean(axis=1)).cost
            for one in (name, "random_search")
        )
        gains.append(chance - swarm)
    ahead = binomtest(int(np.sum(np.array(gains) > 0)), np.count_nonzero(gains), alternative="greater").pvalue < 0.05
    assert ahead == (share < 0.5 or name not in ("aquila", "whale", "transient_search"))


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize(("agents", "iterations"), [(1, 1), (5, 0), (6, 7)])
def test_all_propose_equally_many_subsets_within_the_cap(name, agents, iterations):
    rng, count = np.random.default_rng(0), 0
    moves = capped(OPTIMIZERS[name](agents, 30, iterations, rng), 4, rng)
    positions = next(moves)
    with pytest.raises(StopIteration):
        while True:
            count += len(positions)
            assert positions.min() >= 0 and positions.max() <= 1 and (positions > 0.5).sum(axis=1).max() <= 4
            positions = moves.send(rng.random(agents).round(1))
    assert count == agents * (iterations + 1)


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("seed", range(4))
def test_the_empty_subset_never_wins_and_none_is_scored_twice(name, seed):
    seen = []

    def cost(masks):
        seen.extend(map(tuple, masks))
        return masks.mean(axis=1)

    assert last(OPTIMIZERS[name](1, 2, 6, np.random.default_rng(seed)), cost).position.any()
    assert len(seen) == len(set(seen))
    assert (False, False) not in seen
