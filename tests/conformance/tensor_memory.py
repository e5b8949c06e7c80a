"""Runs a few tcgen05 statements on given shared and tensor memory."""

import emulated
import torch

SHARED_BYTES, COLUMNS = 16384, 128


def _kernel(statements, blocks, by_all):
    group = f"cta_group::{blocks}"
    words = SHARED_BYTES // 4 // 128
    return f""".version 8.8
      .target sm_100a
      .address_size 64
      .visible .entry test(.param .u64 given, .param .u64 made) {{
        .reg .b32 t, at, own, base, i, r<16>; .reg .b64 from, to, tile, a, b; .reg .pred p, first;
        .shared .align 1024 .b8 bytes[{SHARED_BYTES}]; .shared .align 8 .b64 done;
        .shared .b32 slot;
        ld.param.u64 from, [given]; ld.param.u64 to, [made]; mov.u32 t, %tid.x; mov.u32 i, %ctaid.x;
        mad.lo.u32 i, i, 128, t; setp.eq.u32 first, i, 0;
        mad.wide.u32 from, i, {4 * (words + COLUMNS)}, from; mad.wide.u32 to, i, {4 * COLUMNS}, to;
        setp.eq.u32 p, t, 0; @p mbarrier.init.shared.b64 [done], 1;
        setp.lt.u32 p, t, 32;
        @p tcgen05.alloc.{group}.sync.aligned.shared::cta.b32 [slot], {COLUMNS};
        bar.sync 0; ld.shared.b32 base, [slot];
        and.b32 own, t, 96; shl.b32 own, own, 16; add.u32 own, own, base;
        mov.u32 at, bytes; mad.lo.u32 at, t, {4 * words}, at; mov.u32 i, 0;
      fill: ld.global.b32 r0, [from]; st.shared.b32 [at], r0; add.u64 from, from, 4;
        add.u32 at, at, 4;
        add.u32 i, i, 1; setp.lt.u32 p, i, {words}; @p bra fill;
        mov.u32 at, own; mov.u32 i, 0;
      put: ld.global.b32 r0, [from]; tcgen05.st.sync.aligned.32x32b.x1.b32 [at], {{r0}};
        add.u64 from, from, 4; add.u32 at, at, 1; add.u32 i, i, 1; setp.lt.u32 p, i, {COLUMNS};
        @p bra put;
        tcgen05.wait::st.sync.aligned; fence.proxy.async; barrier.cluster.arrive;
        barrier.cluster.wait;
        mov.u64 tile, bytes; and.b64 tile, tile, 0x3ffff; shr.u64 tile, tile, 4;
        {"" if by_all else "@!first bra issued;"}
        {statements}
      issued: tcgen05.wait::st.sync.aligned;
        @first tcgen05.commit.{group}.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64
          [done], {2**blocks - 1};
      wait: mbarrier.try_wait.parity.shared.b64 p, [done], 0; @!p bra wait;
        mov.u32 i, 0;
      get: tcgen05.ld.sync.aligned.32x32b.x1.b32 {{r0}}, [own]; st.global.b32 [to], r0;
        add.u64 to, to, 4; add.u32 own, own, 1; add.u32 i, i, 1; setp.lt.u32 p, i, {COLUMNS};
        @p bra get;
        barrier.cluster.arrive; barrier.cluster.wait;
        setp.lt.u32 p, t, 32; @p tcgen05.dealloc.{group}.sync.aligned.b32 base, {COLUMNS};
      }}"""


def empty(blocks=1):
    """Each block's shared memory, and its lanes, in which every word tells where it began."""
    lanes = torch.arange(blocks * 128 * COLUMNS, dtype=torch.int32).view(blocks, 128, COLUMNS)
    return torch.zeros(blocks, SHARED_BYTES, dtype=torch.uint8), lanes


def run(statements, shared, lanes, by_all=False):
    """The lanes afterwards, or the text of a fault. One thread runs the statements, or all do.

    Tensor memory is at `base`, the warp's lanes at `own`, and a descriptor's start in `tile`.
    """
    blocks = len(lanes)
    given = torch.cat([shared.view(torch.int32).view(blocks, 128, -1), lanes], 2)
    kernel = _kernel(statements, blocks, by_all)
    made = emulated.launch(kernel, 128, given.numpy().tobytes(), lanes.nbytes, blocks, blocks)
    if isinstance(made, str):
        return made
    return torch.frombuffer(bytearray(made), dtype=torch.int32).view(lanes.shape)


def place(shared, start, rows):
    """Puts rows of 32 bytes in blocks of 8 × 16. `tile` plus the result describes them."""
    blocks = rows.contiguous().view(torch.uint8).view(-1, 8, 2, 16).transpose(1, 2).flatten()
    shared[start : start + len(blocks)] = blocks
    return start >> 4 | 128 >> 4 << 16 | 256 >> 4 << 32 | 1 << 46


def padded(codes, bits):
    """Packs each 16 codes to the start of 16 bytes."""
    spread = (codes.reshape(-1, 16, 1) >> torch.arange(bits) & 1).view(-1, 2 * bits, 8)
    packed = (spread << torch.arange(8)).sum(2).to(torch.uint8)
    return torch.nn.functional.pad(packed, (0, 16 - 2 * bits), value=0xFF).view(codes.shape)
