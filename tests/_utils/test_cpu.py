"""The core's reading of the processor, against NumPy's, which is independent of it."""

from numpy._core._multiarray_umath import __cpu_features__

from orthogon import _orthogon_core


def has(names):
    return all(__cpu_features__[name] for name in names.split())


def test_the_instruction_sets_that_can_run_are_those_that_numpy_finds():
    runnable = _orthogon_core.runnable_instruction_sets
    assert ("avx2" in runnable) == has("AVX2 FMA3")
    assert ("avx512" in runnable) == has("AVX512F AVX512DQ AVX512VL")


def test_search_takes_512_bits_only_where_numpy_finds_the_byte_instructions():
    widest = 16 if has("AVX512BW AVX512VBMI AVX512VBMI2 AVX512VNNI") else 8
    lanes = {"baseline": 4, "avx2": 8, "avx512_emulated": 8, "avx512": widest}
    assert _orthogon_core.search_lanes == lanes[_orthogon_core.instruction_set]
