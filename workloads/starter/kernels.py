from tilesim.dsl import Builder, int16, kernel, mul


@kernel
def gain(k: Builder, size: int, factor: int):
    """Multiplies each sample by factor / 256."""
    x, y = k.input("in", int16, size), k.output("out", int16, size)
    for i in k.loop(0, size, 32):
        product = mul(x.load(i, 32), factor)
        y.store(i, product.narrow(int16, shift=8, saturation="saturate"))
