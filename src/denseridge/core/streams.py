"""The random streams of one replication."""

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.random.bit_generator import ISpawnableSeedSequence

# Stored with every request. Increment it whenever the draws change, so that a study with other
# draws cannot be extended.
VERSION = 1


@dataclass(frozen=True)
class Streams:
    """The random streams of one replication.

    `streams("errors")` returns a new generator at the start of the stream for the slot "errors".
    A slot names a role and not the component that fills it, so replacing one component leaves
    all other draws unchanged.

    Parameters
    ----------
    seed : int
        The study's seed.
    unit : int
        The replication number, or a backtest's date in months since 1970.

    Examples
    --------
    >>> import denseridge as dr
    >>> streams = dr.Streams(seed=0, unit=3)
    >>> streams("errors").normal(size=5).shape
    (5,)
    """

    seed: int
    unit: int

    def __call__(self, slot: str) -> np.random.Generator:
        sequence: Any = _SlotSeed(self.seed, self.unit, slot)
        return np.random.Generator(np.random.PCG64(sequence))

    def integer(self, slot: str) -> int:
        """Return a 32-bit seed, for libraries that do not accept a generator.

        Parameters
        ----------
        slot : str
            The purpose of the seed. Different slots give different seeds.
        """
        digest = hashlib.blake2s(f"{self.seed}/{self.unit}/{slot}".encode(), digest_size=4)
        return int.from_bytes(digest.digest())


class _SlotSeed(ISpawnableSeedSequence):
    """Equivalent to `SeedSequence(seed, spawn_key=(trial_index, *slot.encode()))`.

    The generated state is cached, because every cell of a replication requests the same one.
    """

    def __init__(self, *key: Any) -> None:
        self._key = key

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return _generate_seed_state(self._key, n_words, dtype).copy()

    def spawn(self, n_children: int) -> Any:
        return self._seed_sequence.spawn(n_children)

    @cached_property
    def _seed_sequence(self) -> np.random.SeedSequence:
        return _create_seed_sequence(*self._key)


def _create_seed_sequence(seed: int, trial_index: int, slot: str) -> np.random.SeedSequence:
    # These are the words that SeedSequence would assemble from `seed` and the spawn key. Passing
    # them as a uint32 array skips its conversion.
    entropy_words = [seed % 2**32, seed >> 32, 0, 0, trial_index, *slot.encode()]
    return np.random.SeedSequence(np.array(entropy_words, dtype=np.uint32))


@lru_cache(maxsize=64)
def _generate_seed_state(key: tuple[int, int, str], n_words: int, dtype: Any) -> Any:
    return _create_seed_sequence(*key).generate_state(n_words, dtype)


class _HashedSeed(ISpawnableSeedSequence):
    """A seed sequence based on SHAKE-128.

    Constructing a `SeedSequence` takes longer than a small replication.
    """

    def __init__(self, key: bytes) -> None:
        self._key, self._spawn_count = key, 0

    def generate_state(self, n_words: int, dtype: Any = np.uint32) -> Any:
        return np.frombuffer(hashlib.shake_128(self._key).digest(8 * n_words), dtype, n_words)

    def spawn(self, n_children: int) -> Any:
        first_index, self._spawn_count = self._spawn_count, self._spawn_count + n_children
        return [
            _HashedSeed(b"%s\0%d" % (self._key, i)) for i in range(first_index, self._spawn_count)
        ]


class ResettableGenerator:
    """Returns the equivalent of `create_hashed_generator(streams.seed, streams.unit, slot)`.

    For the same `streams` object, it resets the previous generator, which is faster than creating
    one. A generator that has spawned children is not reused.
    """

    def __init__(self, slot: str) -> None:
        self._slot = slot.encode()
        self._streams: Streams | None = None

    def __call__(self, streams: Streams) -> np.random.Generator:
        if streams is not self._streams or self._seed_sequence._spawn_count:
            self._generator = create_hashed_generator(streams.seed, streams.unit, self._slot)
            self._streams, self.bit_generator = streams, self._generator.bit_generator
            self._seed_sequence: Any = self.bit_generator.seed_seq
            self._initial_state = self.bit_generator.state
        else:
            self.bit_generator.state = self._initial_state
        return self._generator


def create_hashed_generator(seed: int, trial_index: int, slot: bytes) -> np.random.Generator:
    """Return a generator that depends only on `seed`, `trial_index` and `slot`.

    It is several times faster to create than a generator from `Streams`, and its draws differ.
    Stored studies depend on both seeding schemes.
    """
    sequence: Any = _HashedSeed(b"%d/%d/%s" % (seed, trial_index, slot))
    return np.random.Generator(np.random.PCG64(sequence))
