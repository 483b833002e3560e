// What the API offers to generic code: loops that unroll, facts about types and the core, and printing.
#pragma once

#define AIE_API_PLATFORM_VERSION (__AIE_ARCH__ * 10)
#define AIE_API_ML_VERSION (__AIE_ARCH__ * 10)

namespace aie {

struct arch {
    enum ArchVersion : unsigned { AIE = 10, AIE_ML = 20, XDNA_1 = 20, XDNA_2 = 21 };
    enum ArchGeneration : unsigned { Gen1 = 1, Gen2 = 2 };
    static constexpr ArchVersion version = ArchVersion(__AIE_ARCH__);
    static constexpr ArchGeneration generation = ArchGeneration(__AIE_ARCH__ / 10);

    static constexpr bool is(auto... choices) { return ((+choices == +version || +choices == +generation) || ...); }
};

template <class T> concept Elem = tilesim::Scalar<std::remove_cvref_t<T>>;
template <class T> concept ElemBaseType = tilesim::Element<T>;
template <class T> concept AccumElemBaseType = tilesim::Tag<T> || __is_same(T, accauto);
template <class T> concept RealVector = Vector<T> && T::is_real();
template <class T> concept ComplexVector = Vector<T> && T::is_complex();

template <class T> constexpr bool is_vector_v = Vector<T>;
template <class T> constexpr bool is_accum_v = Accum<T>;
template <class T> constexpr unsigned type_bits_v = tilesim::element<T>::bits;
template <class T> constexpr bool is_complex_v = tilesim::element<T>::is_complex;
template <class T> constexpr bool is_real_v = !is_complex_v<T>;
template <class T> constexpr bool is_floating_point_v = tilesim::element<T>::is_float;
template <class T> constexpr bool is_integral_v = !is_floating_point_v<T>;
template <class T> constexpr bool is_unsigned_v = __is_unsigned(typename tilesim::element<T>::lane);
template <class T> constexpr bool is_signed_v = !is_unsigned_v<T>;

template <unsigned Count>
constexpr void unroll_times(auto &&body) {
    tilesim::repeat<Count>([&](auto index) {
        if constexpr (requires { body(index); }) body(index);
        else body();
    });
}

template <class T, T Start, T End, T Step = 1>
constexpr void unroll_for(auto &&body) {
    constexpr unsigned count = (End - Start + Step - (Step > 0 ? 1 : -1)) / Step;
    tilesim::repeat<count>([&](auto index) { body(std::integral_constant<T, T(Start + index() * Step)>()); });
}

// Our scheduler decides for itself what to peel.
struct LoopOptions { unsigned peel_front = 0, peel_back = 0; int preamble_offset = 0; };

template <unsigned Least, LoopOptions = LoopOptions{}>
void pipelined_loop(unsigned count, auto &&body) {
    for (unsigned index = 0; index < count; index++) [[chess::min_loop_count(Least)]] {
        if constexpr (requires { body(index); }) body(index);
        else body();
    }
}

enum class AIE_RegFile { Default, Vector, Accum, R, P, M, DC, DJ, DN };

template <unsigned Number = 0, AIE_RegFile = AIE_RegFile::Default, class T>
T &&locate_in_register(T &&value) { return static_cast<T &&>(value); }

void print(const auto &...) { tilesim::effect("print"); }
void print_fixed(const auto &...) { tilesim::effect("print"); }
template <unsigned Rows = 0, unsigned Columns = 0>
void print_matrix(const auto &...) { tilesim::effect("print"); }

// Kernels reach the same things through the API's inner namespaces.
namespace utils = ::aie;

auto concat_vector(const auto &...pieces) { return concat(pieces...); }

namespace detail {

namespace utils = ::aie;
using aie::concat_vector;
using aie::is_complex_v, aie::is_floating_point_v, aie::is_integral_v, aie::is_signed_v, aie::type_bits_v;

template <class T, unsigned N>
struct transpose {
    static vector<T, N> run(const vector<T, N> &v, unsigned rows, unsigned columns) { return aie::transpose(v, rows, columns); }
};

// AMD's DSP library sends the two parts of a complex accumulator down the cascade apart.
template <class Acc, unsigned N = Acc::size(), class Part = accum<acc64, N>>
std::pair<Part, Part> unzip_complex(const Acc &whole) {
    const auto parts = whole.template cast_to<acc64>();
    return {tilesim::transposed<Part>(N, 2, 1, 0, parts), tilesim::transposed<Part>(N, 2, 1, N, parts)};
}

template <class Part, unsigned N = Part::size()>
auto combine_into_complex(const Part &real, const Part &imag) {
    return tilesim::transposed<accum<acc64, 2 * N>>(2, N, 1, 0, real, imag).template cast_to<cacc64>();
}

}  // namespace detail

}  // namespace aie
