#include "kernels.h"

#include <aie_api/aie.hpp>

template <int Factor>
void times(adf::input_buffer<int32> &x, adf::output_buffer<int32> &y) {
    for (unsigned n = 0; n < x.size(); n++) y.data()[n] = Factor * x.data()[n];
}

void lagged(adf::input_buffer<int32, adf::extents<N>, adf::margin<8>> &x, Out &y) {
    for (int n = 0; n < N; n++) y.data()[n] = x.data()[n];
}

void old_lagged(input_window_int32 *x, output_window_int32 *y) {
    for (int n = 0; n < N; n++) window_writeincr(y, window_readincr(x));
}

void gain(In &x, Out &y, int32 factor, int32 &first) {
    for (int n = 0; n < N; n++) y.data()[n] = factor * x.data()[n];
    first = x.data()[0];
}

// A block of weights lasts two calls.
void weighted(In &x, adf::input_async_buffer<int32, adf::extents<N>> &w, Out &y) {
    static int calls = 0;
    if (calls % 2 == 0) w.acquire();
    for (int n = 0; n < N; n++) y.data()[n] = w.data()[n] * x.data()[n];
    if (calls++ % 2 == 1) w.release();
}

// Only every second call takes a block, for the sums of both.
void totalled(In &x, adf::output_async_buffer<int32> &y) {
    static int32 earlier[N], calls = 0;
    if (calls++ % 2) {
        y.acquire();
        for (int n = 0; n < N; n++) y.data()[n] = earlier[n] + x.data()[n];
        y.release();
    }
    for (int n = 0; n < N; n++) earlier[n] = x.data()[n];
}

// A call reverses each of four blocks.
void greedy(input_window<int32> *x, adf::output_async_buffer<int32, adf::extents<4>> &y) {
    for (int block = 0; block < 4; block++) {
        window_acquire(x), y.acquire();
        for (int n = 3; n >= 0; n--) y.data()[n] = window_readincr(x);
        window_release(x), y.release();
    }
}

void lender(In &x, Out &y, adf::output_async_buffer<int32> &unused) {
    for (int n = 0; n < N; n++) y.data()[n] = x.data()[n];
}

void borrower(In &x, Out &y, adf::input_async_buffer<int32, adf::extents<N>> &scratch) {
    for (int n = 0; n < N; n++) y.data()[n] = scratch.data()[n] += x.data()[n];
}

void narrow(In &x, output_stream<int16> *half) {
    for (int n = 0; n < N; n++) writeincr(half, -x.data()[n]);
}

void widen(input_stream<int16> *half, Out &y) {
    for (int n = 0; n < N; n++) y.data()[n] = readincr(half);
}

void counted(input_stream<int32> *x, output_stream<int32> *y, int32 count) {
    for (int n = 0; n < count; n++) writeincr(y, readincr(x) + count);
}

void head(input_stream<int32> *x, output_cascade<acc64> *sum) { writeincr(sum, aie::mul(readincr_v<N>(x), 4)); }

void tail(input_cascade<acc64> *sum, output_stream<int32> *y) { writeincr(y, readincr_v<N>(sum).to_vector<int32>(1)); }

// `crossed` reads nothing of `early` until all of it has been written.
void twice(input_stream<int32> *x, output_stream<int32> *early, output_stream<int32> *late) {
    for (int n = 0; n < 256; n++) writeincr(early, readincr(x));
    writeincr(late, 1000);
}

void crossed(input_stream<int32> *early, input_stream<int32> *late, output_stream<int32> *y) {
    const int32 more = readincr(late);
    for (int n = 0; n < 256; n++) writeincr(y, readincr(early) + more);
}

Offset::Offset(int32 step, int32 (&table)[N]) : table(table), step(step) {}

void Offset::run(In &x, Out &y) {
    total += step;
    for (int n = 0; n < N; n++) y.data()[n] = x.data()[n] + table[n] + total;
}
