#pragma once

#include <adf.h>

constexpr int N = 16;

using In = adf::input_buffer<int32, adf::extents<N>>;
using Out = adf::output_buffer<int32, adf::extents<N>>;

template <int Factor>
void times(adf::input_buffer<int32> &x, adf::output_buffer<int32> &y);
void lagged(adf::input_buffer<int32, adf::extents<N>, adf::margin<8>> &x, Out &y);
void old_lagged(input_window_int32 *x, output_window_int32 *y);
void gain(In &x, Out &y, int32 factor, int32 &first);
void weighted(In &x, adf::input_async_buffer<int32, adf::extents<N>> &w, Out &y);
void totalled(In &x, adf::io_buffer<int32, adf::direction::out, adf::io_buffer_config<adf::locking::async>> &y);
void greedy(input_window<int32> *x, adf::output_async_buffer<int32, adf::extents<4>> &y);
void lender(In &x, Out &y, adf::output_async_buffer<int32> &unused);
void borrower(In &x, Out &y, adf::input_async_buffer<int32, adf::extents<N>> &scratch);
void narrow(In &x, output_stream<int16> *half);
void widen(input_stream<int16> *half, Out &y);
void counted(input_stream<int32> *x, output_stream<int32> *y, int32 count);
void head(input_stream<int32> *x, output_cascade<acc64> *sum);
void tail(input_cascade<acc64> *sum, output_stream<int32> *y);
void twice(input_stream<int32> *x, output_stream<int32> *early, output_stream<int32> *late);
void crossed(input_stream<int32> *early, input_stream<int32> *late, output_stream<int32> *y);

class Offset {
    int32 (&table)[N];
    int32 step, total = 0;

public:
    Offset(int32 step, int32 (&table)[N]);
    void run(In &x, Out &y);

    static void registerKernelClass() {
        REGISTER_FUNCTION(Offset::run);
        REGISTER_PARAMETER(table);
    }
};
