"""The numbers and the hashes that stand in for rare ones."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from orthogon.data._landmarks import landmarks
from orthogon.data._levels import Levels, concealed

FLOATS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9, 9).map(float)


@given(st.dictionaries(FLOATS, st.integers(1, 7), min_size=2))
def test_marks_are_the_common_values_and_no_rare_one(counts):
    values = np.repeat(list(counts), list(counts.values()))
    marks, nearest = landmarks(values)
    assert np.isfinite(marks).all()
    assert (marks[:-1] < marks[1:]).all()
    assert len(marks) == len(nearest) > 0
    common = {value for value, count in counts.items() if count >= 5}
    assert set(marks) & set(counts) - {0} == common - {0}


@given(st.integers(0, 99), st.integers(2, 300))
def test_marks_span_the_values_and_are_a_third_as_many(seed, n):
    values = np.random.default_rng(seed).lognormal(size=n)
    marks, nearest = landmarks(values)
    assert marks[0] < values.min() < values.max() < marks[-1]
    assert len(marks) == 2 + (n - 1) // 3
    assert nearest.sum() >= n


def test_a_hashed_category_is_found_as_its_text_would_be():
    texts = [
        "1.1",
        "1.10",
        "007",
        "true",
        "NA",
        "2",
        "Zürich",
        "2024-01-31",
        "[1, 2]",
        "-0",
        "\udc80",
    ]
    cells = ["1.10", "1.1", "1.100", "7.0", "True", "", "2.0", "TEA", "Zu\u0308rich", "31 Jan 2024"]
    cells = np.array([*cells, "[1.0 2.0]", "0", "\udc80", "1" * 40], object)
    expected = [1, 0, -1, 2, 3, 4, 5, -1, 6, 7, 8, 9, 10, -1]
    for counts in ([5] * 11, [4] * 11, [4, 5] * 6):
        categories = [concealed(*pair) for pair in zip(texts, counts, strict=False)]
        assert Levels(categories).find(cells).tolist() == expected
