"""Attention as Triton kernels, for NVIDIA GPUs. `triton_attention.py` launches them.

They go through the keys a tile at a time with a running softmax, so neither a mask nor the attention logits ever exist
in memory. Logits are kept in base 2, in float32. Sizes that change between passes are not specialised on, since every
specialisation is compiled afresh.
"""

import triton
import triton.language as tl

_LOG2_E = tl.constexpr(1.4426950408889634)
_NO_PEAK = tl.constexpr(-1e30)  # finite, so that a row which has seen no key yet gives no NaN


@triton.jit
def _load_rows(starts: tl.tensor, wanted: tl.tensor, size: tl.constexpr, width: tl.constexpr) -> tl.tensor:
    """The vectors of `size` numbers at these addresses, filled up to `width`. Those that are not wanted are 0."""
    columns = tl.arange(0, width)[None, :]
    return tl.load(starts[:, None] + columns, mask=wanted[:, None] & (columns < size), other=0.0)


@triton.jit
def _logits(queries: tl.tensor, keys: tl.tensor, scale: tl.tensor, cap: tl.constexpr) -> tl.tensor:
    logits = tl.dot(queries, tl.trans(keys), input_precision="ieee")
    if cap > 0:
        logits = (2 * tl.sigmoid(logits * (2 * scale / cap)) - 1) * (cap * _LOG2_E)  # this is tanh
    else:
        logits *= scale * _LOG2_E
    return logits


@triton.jit
def _add_tile(
    weighted: tl.tensor, total: tl.tensor, peak: tl.tensor, logits: tl.tensor, values: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """The running softmax after one more tile: the weighted values and the sum of weights, relative to the peak."""
    new_peak = tl.maximum(peak, tl.max(logits, 1))
    weights, shrink = tl.exp2(logits - new_peak[:, None]), tl.exp2(peak - new_peak)
    weighted = tl.dot(weights.to(values.dtype), values, weighted * shrink[:, None], input_precision="ieee")
    return weighted, total * shrink + tl.sum(weights, 1), new_peak


@triton.jit(do_not_specialize=["ends", "depths", "earliest", "num_rows", "base", "num_key_tiles"])
def attend_in_trie(
    queries: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    sinks: tl.tensor,
    result: tl.tensor,
    ends: tl.tensor,
    depths: tl.tensor,
    earliest: tl.tensor,
    tiles: tl.tensor,
    counts: tl.tensor,
    num_rows: tl.tensor,
    base: tl.tensor,
    num_key_tiles: tl.tensor,
    query_head_stride: tl.tensor,
    query_row_stride: tl.tensor,
    scale: tl.tensor,
    cap: tl.constexpr,
    group: tl.constexpr,
    key_size: tl.constexpr,
    key_width: tl.constexpr,
    value_size: tl.constexpr,
    value_width: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_keys: tl.constexpr,
) -> None:
    """One tile of a pass's rows, in one head. The keys are `base` on the path above the pass, then the pass's own.

    A row sees a key that comes no later, whose `ends` is after it, and whose depth is not before its `earliest`.
    `tiles` lists the tiles of keys that this tile of rows sees, and `counts` says how many wholly, and how many at all.
    """
    tile, head = tl.num_programs(0) - 1 - tl.program_id(0), tl.program_id(1).to(tl.int64)  # the longest start first
    rows = tile * tile_rows + tl.arange(0, tile_rows)
    is_row, num_keys = rows < num_rows, base + num_rows
    queries += head * query_head_stride
    asked = _load_rows(queries + rows.to(tl.int64) * query_row_stride, is_row, key_size, key_width)
    keys += head // group * num_keys * key_size
    values += head // group * num_keys * value_size
    tiles += tile * num_key_tiles
    first_depths = tl.load(earliest + rows, mask=is_row, other=0)
    num_whole, num_seen = tl.load(counts + 2 * tile), tl.load(counts + 2 * tile + 1)

    weighted = tl.zeros((tile_rows, value_width), tl.float32)
    total, peak = tl.zeros((tile_rows,), tl.float32), tl.full((tile_rows,), _NO_PEAK, tl.float32)
    if sinks is not None:
        total += 1
        peak = tl.maximum(peak, tl.load(sinks + head).to(tl.float32) * _LOG2_E)
    every = tl.full((tile_keys,), True, tl.int1)
    for number in range(num_whole):
        places = tl.load(tiles + number) * tile_keys + tl.arange(0, tile_keys)
        logits = _logits(asked, _load_rows(keys + places * key_size, every, key_size, key_width), scale, cap)
        read = _load_rows(values + places * value_size, every, value_size, value_width)
        weighted, total, peak = _add_tile(weighted, total, peak, logits, read)
    for number in range(num_whole, num_seen):
        places = tl.load(tiles + number) * tile_keys + tl.arange(0, tile_keys)
        is_key = places < num_keys
        logits = _logits(asked, _load_rows(keys + places * key_size, is_key, key_size, key_width), scale, cap)
        visible = ((places - base)[None, :] <= rows[:, None]) & (rows[:, None] < tl.load(ends + places)[None, :])
        visible &= tl.load(depths + places)[None, :] >= first_depths[:, None]
        read = _load_rows(values + places * value_size, is_key, value_size, value_width)
        weighted, total, peak = _add_tile(weighted, total, peak, tl.where(visible, logits, -float("inf")), read)

    columns = tl.arange(0, value_width)[None, :]
    result += (rows.to(tl.int64) * tl.num_programs(1) + head)[:, None] * value_size + columns
    # A row's total may be a little under 1: the compiler scales a logit and subtracts the peak in one rounding.
    total = tl.where(is_row, total, 1)
    tl.store(result, weighted / total[:, None], mask=is_row[:, None] & (columns < value_size))


@triton.jit
def _store_at(address: tl.tensor, like: tl.tensor) -> tl.tensor:
    """The tensor whose address is stored at `address`. A recorded step so finds a pool again after it has moved."""
    return tl.multiple_of(tl.load(address).to(tl.pointer_type(like.dtype.element_ty)), 16)


@triton.jit(do_not_specialize=["address", "pages", "places", "page_tokens"])
def write_to_pages(
    new: tl.tensor,
    address: tl.tensor,
    pages: tl.tensor,
    places: tl.tensor,
    page_tokens: tl.tensor,
    head_stride: tl.tensor,
    row_stride: tl.tensor,
    size: tl.constexpr,
    width: tl.constexpr,
) -> None:
    """Puts the newest key, or value, of one row and head into its page."""
    row, head, columns = tl.program_id(0), tl.program_id(1), tl.arange(0, width)
    place = (tl.load(pages + row) * tl.num_programs(1) + head) * page_tokens + tl.load(places + row)
    vector = tl.load(new + head * head_stride + row * row_stride + columns, mask=columns < size)
    tl.store(_store_at(address, new) + place * size + columns, vector, mask=columns < size)


@triton.jit(
    do_not_specialize=["addresses", "readers", "stretches", "table", "earliest", "page_tokens", "slot", "num_slots"]
)
def attend_in_pages(
    queries: tl.tensor,
    like_values: tl.tensor,
    addresses: tl.tensor,
    parts: tl.tensor,
    masses: tl.tensor,
    readers: tl.tensor,
    stretches: tl.tensor,
    table: tl.tensor,
    earliest: tl.tensor,
    page_tokens: tl.tensor,
    slot: tl.tensor,
    num_slots: tl.tensor,
    query_head_stride: tl.tensor,
    query_row_stride: tl.tensor,
    scale: tl.tensor,
    cap: tl.constexpr,
    group: tl.constexpr,
    key_size: tl.constexpr,
    key_width: tl.constexpr,
    value_size: tl.constexpr,
    value_width: tl.constexpr,
    num_readers: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_keys: tl.constexpr,
) -> None:
    """One part of one stretch, for one key head and the `readers` of that stretch. A reader of -1 is nobody.

    A stretch is three numbers: where its pages begin in `table`, its first position, and its length. Each reader gets
    the part's own attention in `parts`, and the logarithm of its sum of weights in `masses`. `like_values` only gives
    the values' type, which under autocast is not that of the queries and keys.
    """
    key_head, num_key_heads, part = tl.program_id(1), tl.num_programs(1), tl.program_id(2)
    num_tiles = tl.cdiv(num_readers * group, tile_rows)  # of one reading, which has a lane for each reader and head
    reading, lanes = tl.program_id(0) // num_tiles, tl.program_id(0) % num_tiles * tile_rows + tl.arange(0, tile_rows)
    rows = tl.load(readers + reading * num_readers + lanes // group, mask=lanes < num_readers * group, other=-1)
    is_row, heads = rows >= 0, key_head * group + lanes % group
    asked = _load_rows(queries + heads * query_head_stride + rows * query_row_stride, is_row, key_size, key_width)
    keys, values = _store_at(addresses, queries), _store_at(addresses + 1, like_values)
    table += tl.load(stretches + 3 * reading)
    start, length = tl.load(stretches + 3 * reading + 1), tl.load(stretches + 3 * reading + 2).to(tl.int32)
    first_tokens = (tl.load(earliest + rows, mask=is_row, other=start + length) - start).to(tl.int32)
    begin = tl.minimum(tl.maximum(tl.min(first_tokens), 0), length)
    share = tl.cdiv(tl.cdiv(length - begin, tl.num_programs(2)), tile_keys) * tile_keys
    end = tl.minimum(begin + (part + 1) * share, length)

    weighted = tl.zeros((tile_rows, value_width), tl.float32)
    total, peak = tl.zeros((tile_rows,), tl.float32), tl.full((tile_rows,), _NO_PEAK, tl.float32)
    for first in range(begin + part * share, end, tile_keys):
        tokens = first + tl.arange(0, tile_keys)
        is_key = tokens < end
        pages = tl.load(table + tokens // page_tokens, mask=is_key, other=0)
        places = (pages * num_key_heads + key_head) * page_tokens + tokens % page_tokens
        logits = _logits(asked, _load_rows(keys + places * key_size, is_key, key_size, key_width), scale, cap)
        visible = is_key[None, :] & (tokens[None, :] >= first_tokens[:, None])
        read = _load_rows(values + places * value_size, is_key, value_size, value_width)
        weighted, total, peak = _add_tile(weighted, total, peak, tl.where(visible, logits, -float("inf")), read)

    slots, columns = (
        (rows * num_key_heads * group + heads) * num_slots + slot + part,
        tl.arange(0, value_width)[None, :],
    )
    total = tl.where(total == 0, 1, total)  # a part without keys keeps the least peak, which outweighs nothing
    tl.store(masses + slots, peak + tl.log2(total), mask=is_row)
    is_kept = is_row[:, None] & (columns < value_size)
    tl.store(parts + slots[:, None] * value_size + columns, weighted / total[:, None], mask=is_kept)


@triton.jit(do_not_specialize=["num_slots"])
def join_parts(
    parts: tl.tensor,
    masses: tl.tensor,
    sinks: tl.tensor,
    result: tl.tensor,
    num_slots: tl.tensor,
    most_slots: tl.constexpr,
    size: tl.constexpr,
    width: tl.constexpr,
) -> None:
    """The attention of one row and head, from its parts. A slot that no part wrote has a mass of minus infinity."""
    head = tl.program_id(1)
    own, slots = tl.program_id(0).to(tl.int64) * tl.num_programs(1) + head, tl.arange(0, most_slots)
    mass = tl.load(masses + own * num_slots + slots, mask=slots < num_slots, other=-float("inf"))
    sink = -float("inf") if sinks is None else tl.load(sinks + head).to(tl.float32) * _LOG2_E
    peak = tl.maximum(tl.maximum(tl.max(mass), sink), _NO_PEAK)
    weights = tl.exp2(mass - peak)
    read = _load_rows(parts + (own * num_slots + slots) * size, weights != 0, size, width)
    joined = tl.sum(read * weights[:, None], 0) / tl.maximum(tl.sum(weights) + tl.exp2(sink - peak), 1)
    tl.store(result + own * size + tl.arange(0, width), joined, mask=tl.arange(0, width) < size)
