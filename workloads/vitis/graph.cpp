// The CNN's fused first layer as a Vitis ADF graph. Its features equal those of conv_pool.yaml.
#include <adf.h>

#include <vector>

#include "conv_pool.h"

using namespace adf;

#ifndef COPIES
#define COPIES 4
#endif

constexpr int width = 580, height = 196, frames = 4;
constexpr int step = 2 * conv_stride;  // from one patch to the next
constexpr int columns = 144, rows = 48, own_rows = rows / COPIES;

// This is SplitMix64, which `random` in a workload uses too.
uint64_t random_bits(uint64_t seed, uint64_t n) {
    uint64_t z = seed + (n + 1) * 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
}

bfloat16 random_weight(uint64_t seed, uint64_t n) { return float((random_bits(seed, n) >> 11) * 0x1p-52 - 1); }

class FirstLayer : public graph {
    kernel conv[COPIES];
    shared_buffer<uint8> frame;
    shared_buffer<bfloat16> pooled;

public:
    input_gmio image;
    output_plio features;

    FirstLayer() {
        std::vector<bfloat16> weights, bias;
        for (int n = 0; n < weight_count; n++)
            weights.push_back(random_weight(2, n % filters * (weight_count / filters) + n / filters));
        for (int n = 0; n < filters; n++) bias.push_back(random_weight(3, n));

        image = input_gmio::create("image", 256, 1000);
        features = output_plio::create("features", plio_64_bits, "features.txt", 625);
        frame = shared_buffer<uint8>::create({width, height}, 1, COPIES);
        pooled = shared_buffer<bfloat16>::create({filters, columns, rows}, COPIES, 1);
        num_buffers(frame) = 2;
        num_buffers(pooled) = 2;
        connect(image.out[0], frame.in[0]);
        connect(pooled.out[0], features.in[0]);

        // Each copy of the kernel takes a band of rows.
        for (int i = 0; i < COPIES; i++) {
            conv[i] = kernel::create_object<ConvPool>(weights, bias);
            source(conv[i]) = "conv_pool.cc";
            runtime<ratio>(conv[i]) = 0.9;
            repetition_count(conv[i]) = own_rows * columns;
            dimensions(conv[i].in[0]) = {patch_side, patch_side};
            dimensions(conv[i].out[0]) = {filters};

            connect(frame.out[i], conv[i].in[0]);
            read_access(frame.out[i]) = tiling({
                .buffer_dimension = {width, height},
                .tiling_dimension = {patch_side, patch_side},
                .offset = {0, step * own_rows * i},
                .tile_traversal = {{.dimension = 0, .stride = step, .wrap = columns},
                                   {.dimension = 1, .stride = step, .wrap = own_rows}},
            });

            connect(conv[i].out[0], pooled.in[i]);
            write_access(pooled.in[i]) = tiling({
                .buffer_dimension = {filters, columns, rows},
                .tiling_dimension = {filters, columns, own_rows},
                .offset = {0, 0, own_rows * i},
            });
        }
    }
};

FirstLayer layer;

#if defined(__AIESIM__) || defined(__X86SIM__)
int main() {
    constexpr int pixel_count = frames * width * height;
    auto *pixels = (uint8 *)GMIO::malloc(pixel_count);
    for (int n = 0; n < pixel_count; n++) pixels[n] = random_bits(1, n) % 2;

    layer.init();
    layer.image.gm2aie_nb(pixels, pixel_count);
    layer.run(frames);
    layer.end();
    GMIO::free(pixels);
    return 0;
}
#endif
