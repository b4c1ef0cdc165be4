"""Numbering the texts of a long Arrow column that has few different ones.

Arrow's own encoder takes several times as long, most of it in comparing short texts byte by byte.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from coincide.runtime.jit import kernel

_SLOT_BITS = 16
_MOST_TEXTS = 2**_SLOT_BITS // 4


def number_texts(chunks: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Return each row's code, or -1 if missing, and a row for each code; None if there are many."""
    if chunks.type not in (pa.string(), pa.large_string()):
        return None
    chunks = chunks.cast(pa.large_string())
    texts = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    _, borders, letters = texts.buffers()
    if letters is None or letters.size < 8:
        return None
    ends = np.frombuffer(borders, np.int64, len(texts) + 1, 8 * texts.offset)
    words = np.ndarray(letters.size - 7, "<u8", letters, strides=(1,))  # one at each byte
    ends.flags.writeable = words.flags.writeable = False  # so that one compiled kernel serves
    codes = np.zeros(len(texts), np.int32)
    if texts.null_count:
        codes -= texts.is_null().to_numpy(zero_copy_only=False)
    slots = np.full(2**_SLOT_BITS, -1, np.int32)
    keys, examples = np.empty(_MOST_TEXTS, np.uint64), np.empty(_MOST_TEXTS, np.int64)
    found = _number(ends, words, codes, slots, keys, examples)
    return None if found < 0 else (codes, examples[:found])


@kernel(allocates=False)
def _number(
    ends: np.ndarray,
    words: np.ndarray,
    codes: np.ndarray,
    slots: np.ndarray,
    keys: np.ndarray,
    examples: np.ndarray,
) -> int:
    """Fill in the codes that are not -1, by linear probing. Return how many differ, or -1."""
    found = 0
    for row in range(len(codes)):
        if codes[row] < 0:
            continue
        start, size = ends[row], ends[row + 1] - ends[row]
        key = _short_key(words, start, size) if size < 8 else _long_key(words, start, size)
        slot = np.int64(_mixed(key) >> np.uint64(64 - _SLOT_BITS))
        while slots[slot] >= 0:
            code = slots[slot]
            if keys[code] == key and (size < 8 or _equal(ends, words, row, examples[code])):
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            if found == len(keys):
                return -1
            slots[slot], keys[found], examples[found] = found, key, row
            found += 1
        codes[row] = slots[slot]
    return found


@kernel(allocates=False, forceinline=True)
def _mixed(key: Any) -> Any:
    return (key ^ key >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)


@kernel(allocates=False, forceinline=True)
def _short_key(words: np.ndarray, start: int, size: int) -> Any:
    """Return the text itself, with a 1 after it to mark its end. The top bit stays 0."""
    at = min(start, len(words) - 1)
    end = np.uint64(1) << np.uint64(8 * size)
    return (words[at] >> np.uint64(8 * (start - at) & 63)) & (end - np.uint64(1)) | end


@kernel(allocates=False, forceinline=True)
def _long_key(words: np.ndarray, start: int, size: int) -> Any:
    """Return a hash whose top bit is 1, so that it is no short text's key."""
    key = words[start + size - 8] + np.uint64(size)
    for at in range(start, start + size - 8, 8):
        key = _mixed(key) ^ words[at]
    return key | np.uint64(1) << np.uint64(63)


@kernel(allocates=False, forceinline=True)
def _equal(ends: np.ndarray, words: np.ndarray, one: int, other: int) -> bool:
    size = ends[one + 1] - ends[one]
    if size != ends[other + 1] - ends[other]:
        return False
    differences = words[ends[one] + size - 8] ^ words[ends[other] + size - 8]
    for at in range(0, size - 8, 8):
        differences |= words[ends[one] + at] ^ words[ends[other] + at]
    return differences == 0
