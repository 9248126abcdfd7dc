"""Codes in the layout that the scan reads: blocks of words × 64 rows."""

import numpy as np
from numpy.typing import NDArray

from orthogon._utils._runtime import core

BLOCK_ROWS = core.block_rows

Blocks = NDArray[np.uint32]


def empty_blocks(n_rows: int, code_size: int) -> Blocks:
    return np.zeros((-(-n_rows // BLOCK_ROWS), -(-code_size // 4), BLOCK_ROWS), np.uint32)


def to_blocks(codes: NDArray[np.uint8]) -> Blocks:
    blocks = empty_blocks(*codes.shape)
    write_codes(blocks, np.arange(len(codes)), codes)
    return blocks


def write_codes(blocks: Blocks, rows: NDArray[np.intp], codes: NDArray[np.uint8]) -> None:
    padded = np.zeros((len(codes), 4 * blocks.shape[1]), np.uint8)
    padded[:, : codes.shape[1]] = codes
    blocks[rows // BLOCK_ROWS, :, rows % BLOCK_ROWS] = padded.view(np.uint32)


def read_codes(blocks: Blocks, rows: NDArray[np.intp], code_size: int) -> NDArray[np.uint8]:
    words = np.ascontiguousarray(blocks[rows // BLOCK_ROWS, :, rows % BLOCK_ROWS])
    return words.view(np.uint8)[:, :code_size]
