"""Arrays of more than 2³¹ elements, whose offsets overflow 32 bits. This check needs 10 GiB."""

from functools import partial

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from orthogon import HadamardChain, Kac, RBFSampler, SignHasher, fwht

ROWS, WIDTH = 2**21 + 100, 1024
# The first rows, those on either side of element 2³¹, and the last.
PICKED = np.r_[:20, 2**21 - 20 : ROWS]
SAMPLE = np.random.default_rng(0).standard_normal((len(PICKED), WIDTH), dtype=np.float32)
close = partial(assert_allclose, atol=1e-4)


def main() -> None:
    for order in ("C", "F"):
        x = np.zeros((ROWS, WIDTH), np.float32, order)
        for apply in (fwht, HadamardChain(WIDTH).apply, Kac(WIDTH).apply):
            x[PICKED] = SAMPLE
            apply(x, out=x)
            close(x[PICKED], apply(SAMPLE))
            assert not x[20:1000].any()
        x[PICKED] = SAMPLE
        for outputs in (8, 128):
            sampler = RBFSampler(gamma=1e-3, n_components=outputs).fit(SAMPLE)
            close(sampler.transform(x)[PICKED], sampler.transform(SAMPLE))
        hasher = SignHasher(n_bits=64, random_state=0).fit(SAMPLE)
        assert_array_equal(hasher.transform(x)[PICKED], hasher.transform(SAMPLE))
        print(f"ok: {x.size:,} elements of input, in {order} order")
        del x

    narrow = np.zeros((ROWS, 8), np.float32)
    narrow[PICKED] = SAMPLE[:, :8]
    sampler = RBFSampler(n_components=WIDTH).fit(narrow[PICKED])
    close(sampler.transform(narrow)[PICKED], sampler.transform(narrow[PICKED]))
    print(f"ok: {ROWS * WIDTH:,} elements of output")


if __name__ == "__main__":
    main()
