// The stages of a Stockham FFT that decimates in time. With radix R and vectorization V, butterfly k * V + v takes
// x[(R * k + q) * V + v] times twiddle k of each table. Its sums are exact, and are rounded once.
#pragma once

namespace tilesim {

template <unsigned Radix, unsigned V, class Input, class Output, class Twiddle>
struct fft_stage {
    static constexpr unsigned lanes = __AIE_ARCH__ == 21 && V >= 16 ? 16 : 8;
    using Samples = aie::vector<Input, lanes>;
    using Twiddles = aie::vector<Twiddle, lanes>;
    using Sum = aie::accum<tag_for<accauto, Input, Twiddle>, lanes>;

    const Input *x;
    Output *out;
    unsigned n, shift_twiddle, shift;

    // Calls `step(k, v)` for each vector of butterflies, which starts at butterfly k * V + v.
    void each_vector(const auto &step) const {
        for (unsigned k = 0; k < n / Radix / V; k += V < lanes ? lanes / V : 1) {
            if constexpr (V <= 2 * lanes) {
                step(k, 0);
                if constexpr (V > lanes) step(k, lanes);
            } else {
                for (unsigned v = 0; v < V; v += lanes) step(k, v);
            }
        }
    }

    Samples input(unsigned k, unsigned v, unsigned q) const {
        if constexpr (V >= lanes) {
            return aie::load_v<lanes>(x + (Radix * k + q) * V + v);
        } else {
            const auto all = aie::load_v<Radix * lanes>(x + Radix * k * V);
            return transposed<aie::vector<Input, Radix * lanes>>(lanes / V, Radix, V, 0, all).template extract<lanes>(q);
        }
    }

    static Twiddles twiddles(const Twiddle *table, unsigned k) {
        if constexpr (V >= lanes) {
            return aie::broadcast<Twiddle, lanes>(table[k]);
        } else if constexpr (lanes / V == 2) {
            return compute<Twiddles>("stretch", table[k], table[k + 1]);
        } else {
            return compute<Twiddles>("stretch", aie::load_v<lanes / V>(table + k));
        }
    }

    void output(unsigned first, unsigned p, const Sum &sum) const {
        aie::store_v(out + first + p * (n / Radix), sum.template to_vector<Output>(shift));
    }

    // `sum + a_sign * a * v + b_sign * b * w`, with the conjugates of both twiddles if asked.
    static Sum add_two(const Sum &sum, bool conjugate, int a_sign, const Samples &a, const Twiddles &v, int b_sign,
                       const Samples &b, const Twiddles &w) {
        return compute<Sum>("multiply_two", sum, conjugate, a_sign, a, v, b_sign, b, w);
    }

    template <bool Inverse>
    static Sum add_one(const Sum &sum, int sign, const Samples &a, const Twiddles &w) {
        if constexpr (Inverse) return multiply(sum, sign, a, aie::op_conj(w));
        else return multiply(sum, sign, a, w);
    }

    template <bool Inverse>
    void run(const Twiddle *table) const {
        each_vector([&](unsigned k, unsigned v) {
            const unsigned first = k * V + v;
            const Sum even(input(k, v, 0), shift_twiddle);
            const Samples odd = input(k, v, 1);
            const Twiddles w = twiddles(table, k);
            output(first, 0, add_one<Inverse>(even, 1, odd, w));
            output(first, 1, add_one<Inverse>(even, -1, odd, w));
        });
    }

    template <bool Inverse>
    void run(const Twiddle *second, const Twiddle *once, const Twiddle *third) const {
        each_vector([&](unsigned k, unsigned v) {
            const unsigned first = k * V + v;
            const Sum x0(input(k, v, 0), shift_twiddle);
            const Samples x1 = input(k, v, 1), x2 = input(k, v, 2), x3 = input(k, v, 3);
            const Twiddles w1 = twiddles(once, k), w2 = twiddles(second, k), w3 = twiddles(third, k);
            const Sum sum = add_one<Inverse>(x0, 1, x2, w2), difference = add_one<Inverse>(x0, -1, x2, w2);
            // A twiddle times -j is the conjugate of that twiddle with its parts swapped, and that cannot overflow.
            const Twiddles s1 = compute<Twiddles>("swap", w1), s3 = compute<Twiddles>("swap", w3);
            output(first, 0, add_two(sum, Inverse, 1, x1, w1, 1, x3, w3));
            output(first, 1, add_two(difference, !Inverse, 1, x1, s1, -1, x3, s3));
            output(first, 2, add_two(sum, Inverse, -1, x1, w1, -1, x3, w3));
            output(first, 3, add_two(difference, !Inverse, -1, x1, s1, 1, x3, s3));
        });
    }

    void run(bool inverse, const auto *...tables) const { inverse ? run<true>(tables...) : run<false>(tables...); }
};

}  // namespace tilesim

namespace aie {

template <unsigned Vectorization, class Input, class Output, class Twiddle>
void fft_dit_r2_stage(const Input *__restrict x, const Twiddle *__restrict tw, unsigned n, unsigned shift_tw,
                      unsigned shift, bool inverse, Output *__restrict out) {
    tilesim::fft_stage<2, Vectorization, Input, Output, Twiddle>{x, out, n, shift_tw, shift}.run(inverse, tw);
}

// `tw1` turns slowest and `tw2` fastest.
template <unsigned Vectorization, class Input, class Output, class Twiddle>
void fft_dit_r4_stage(const Input *__restrict x, const Twiddle *__restrict tw0, const Twiddle *__restrict tw1,
                      const Twiddle *__restrict tw2, unsigned n, unsigned shift_tw, unsigned shift, bool inverse,
                      Output *__restrict out) {
    tilesim::fft_stage<4, Vectorization, Input, Output, Twiddle>{x, out, n, shift_tw, shift}.run(inverse, tw0, tw1, tw2);
}

// Floats need no shifts.
template <unsigned Vectorization>
void fft_dit_r2_stage(const cfloat *x, const cfloat *tw, unsigned n, bool inverse, cfloat *out) {
    fft_dit_r2_stage<Vectorization>(x, tw, n, 0, 0, inverse, out);
}

template <unsigned Vectorization>
void fft_dit_r4_stage(const cfloat *x, const cfloat *tw0, const cfloat *tw1, const cfloat *tw2, unsigned n, bool inverse,
                      cfloat *out) {
    fft_dit_r4_stage<Vectorization>(x, tw0, tw1, tw2, n, 0, 0, inverse, out);
}

}  // namespace aie
