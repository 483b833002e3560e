#pragma once

#include <adf.h>

constexpr int patch_side = 8, window_side = 6, conv_stride = 2, filters = 16;
constexpr int weight_count = window_side * window_side * filters;

// This kernel turns an 8x8 patch into one pooled pixel: 16 filters of 6x6 at stride 2, ReLU, and a 2x2 max-pool.
class ConvPool {
    bfloat16 (&weights)[weight_count];  // [row, column, filter]
    bfloat16 (&bias)[filters];

public:
    ConvPool(bfloat16 (&weights)[weight_count], bfloat16 (&bias)[filters]) : weights(weights), bias(bias) {}

    void run(adf::input_buffer<uint8> &patch, adf::output_buffer<bfloat16> &features);

    static void registerKernelClass() {
        REGISTER_FUNCTION(ConvPool::run);
        REGISTER_PARAMETER(weights);
        REGISTER_PARAMETER(bias);
    }
};
