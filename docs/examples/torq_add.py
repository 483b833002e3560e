"""The sum of two int8 vectors, each with a weight, on a Torq slice."""

from tilesim.dsl import Builder, int8, int16, int32, kernel, rescale_clamp, scalar_product_accumulate


@kernel
def add(k: Builder, size: int):
    blocks = size // 32
    source = k.tensor(k.input("in", int8, 2 * size), (2, blocks, 32), strides=(size, 32, 1))
    target = k.tensor(k.output("out", int16, size), (blocks, 4, 8))
    weights = k.tensor(k.constant("weights", int16, [3, -2]), (2,)).load("wram")
    pair = k.tensor(k.constant("pair", int32, [0, 1]), (2,)).load("bram")
    for block in k.loop(blocks):
        for i in k.loop(2):
            data = source[i, block].load("iram")
            sums = scalar_product_accumulate(data, weights[i])
        for row in k.loop(4):
            result = rescale_clamp(sums.reshape(4, 8)[row], pair, int16)
            target[block, row].store(result)
