// The types of a vector's and an accumulator's lanes.
#pragma once

using int8 = int8_t;
using uint8 = uint8_t;
using int16 = int16_t;
using uint16 = uint16_t;
using int32 = int32_t;
using uint32 = uint32_t;
using int64 = int64_t;
using uint64 = uint64_t;
using bfloat16 = __bf16;

// Memory holds these two to a byte, and a pointer to them steps by a byte.
struct int4 { int8 pair; };
struct uint4 { uint8 pair; };
// Eight numbers that share an exponent. A pointer to them steps by a byte too.
struct bfp16ebs8 { uint8 byte; };

using int4_t = int4;
using uint4_t = uint4;

namespace tilesim {

template <class Part>
struct alignas(4) complex {
    Part real, imag;

    complex() = default;
    constexpr complex(auto real, auto imag) : real(real), imag(imag) {}
    constexpr complex(Part real) : real(real), imag(0) {}
    template <class Other>
    constexpr complex(complex<Other> other) : real(other.real), imag(other.imag) {}

    friend constexpr bool operator==(complex, complex) = default;
    friend constexpr complex operator-(complex a) { return {-a.real, -a.imag}; }
    friend constexpr complex operator+(complex a, complex b) { return {a.real + b.real, a.imag + b.imag}; }
    friend constexpr complex operator-(complex a, complex b) { return {a.real - b.real, a.imag - b.imag}; }
    friend constexpr complex operator*(complex a, complex b) {
        return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
    }
    constexpr complex &operator+=(complex other) { return *this = *this + other; }
    constexpr complex &operator-=(complex other) { return *this = *this - other; }
};

}  // namespace tilesim

using cint16 = tilesim::complex<int16>;
using cint32 = tilesim::complex<int32>;
using cint64 = tilesim::complex<int64>;
using cfloat = tilesim::complex<float>;
struct cbfloat16;  // Library headers name it, though nothing here computes with it.
using cint16_t = cint16;
using cint32_t = cint32;

// An accumulator's tag asks for at least so many bits in a lane.
struct acc16; struct acc24; struct acc32; struct acc40; struct acc48; struct acc56; struct acc64; struct acc72; struct acc80;
struct cacc32; struct cacc48; struct cacc64; struct cacc80;
struct accfloat; struct caccfloat; struct accauto;

template <>
struct std::numeric_limits<bfloat16> {
    static constexpr bool is_specialized = true, is_signed = true, is_integer = false, has_infinity = true;
    static constexpr int digits = 8;
    static constexpr bfloat16 min() { return from_bits(0x0080); }
    static constexpr bfloat16 max() { return from_bits(0x7f7f); }
    static constexpr bfloat16 lowest() { return from_bits(0xff7f); }
    static constexpr bfloat16 epsilon() { return from_bits(0x3c00); }
    static constexpr bfloat16 infinity() { return from_bits(0x7f80); }
    static constexpr bfloat16 quiet_NaN() { return from_bits(0x7fc0); }

private:
    static constexpr bfloat16 from_bits(uint16 bits) { return __builtin_bit_cast(bfloat16, bits); }
};

// Under Chess a bfloat16 converts only to a float, so the library's functions take it as one.
#define TILESIM_FUNCTION(name, builtin) \
    namespace std { inline float name(bfloat16 x) { return __builtin_##builtin(x); } }
TILESIM_FUNCTION(abs, fabsf) TILESIM_FUNCTION(fabs, fabsf) TILESIM_FUNCTION(sqrt, sqrtf) TILESIM_FUNCTION(exp, expf)
TILESIM_FUNCTION(log, logf) TILESIM_FUNCTION(tanh, tanhf) TILESIM_FUNCTION(floor, floorf) TILESIM_FUNCTION(round, roundf)
#undef TILESIM_FUNCTION

namespace tilesim {

constexpr bool first_generation = __AIE_ARCH__ == 10;

template <class T, class... Others>
concept one_of = (__is_same(T, Others) || ...);

// `name` is the type's name in the kernel IR, and `lane` is what LLVM holds it as.
template <class T>
struct element;

template <class Lane, bool Complex = false, bool Float = false, unsigned Bits = 8 * sizeof(Lane)>
struct element_traits {
    using lane = Lane;
    static constexpr bool is_complex = Complex, is_float = Float;
    static constexpr unsigned bits = Bits;
};

template <class T>
    requires(__is_integral(T))
struct element<T> : element_traits<T> {
    static constexpr const char *names[2][4] = {{"uint8", "uint16", "uint32", "uint64"},
                                                {"int8", "int16", "int32", "int64"}};
    static constexpr const char *name = names[__is_signed(T)][__builtin_ctz(sizeof(T))];
};

#define TILESIM_ELEMENT(type, ir_name, ...) \
    template <> struct element<type> : element_traits<__VA_ARGS__> { static constexpr const char *name = ir_name; }
TILESIM_ELEMENT(int4, "int4", int8, false, false, 4);
TILESIM_ELEMENT(uint4, "uint4", uint8, false, false, 4);
TILESIM_ELEMENT(bfloat16, "bfloat16", bfloat16, false, true);
TILESIM_ELEMENT(float, "float32", float, false, true);
TILESIM_ELEMENT(cint16, "cint16", int32, true);
TILESIM_ELEMENT(cint32, "cint32", int64, true);
TILESIM_ELEMENT(cfloat, "cfloat", int64, true, true);
#undef TILESIM_ELEMENT

template <class T>
concept Element = requires { element<T>::bits; };

// The accumulator that this core has for a tag. `bits` is what a lane takes up here.
template <class Tag>
struct accumulator;

template <unsigned Least, bool Complex>
struct integer_accumulator {
    static constexpr bool is_complex = Complex, is_float = false;
    static constexpr unsigned width = first_generation ? (Least <= 48 ? 48 : 80) : Least <= 32 && !Complex ? 32 : 64;
    static constexpr unsigned bits = (width == 32 ? 32 : 64) << Complex;
    static constexpr const char *names[2][4] = {{"acc32", "acc48", "acc64", "acc80"},
                                                {"", "cacc48", "cacc64", "cacc80"}};
    static constexpr const char *name = names[Complex][width / 16 - 2];
};

#define TILESIM_ACCUMULATOR(tag, ...) template <> struct accumulator<tag> : integer_accumulator<__VA_ARGS__> {}
TILESIM_ACCUMULATOR(acc16, 16, false);
TILESIM_ACCUMULATOR(acc24, 24, false);
TILESIM_ACCUMULATOR(acc32, 32, false);
TILESIM_ACCUMULATOR(acc40, 40, false);
TILESIM_ACCUMULATOR(acc48, 48, false);
TILESIM_ACCUMULATOR(acc56, 56, false);
TILESIM_ACCUMULATOR(acc64, 64, false);
TILESIM_ACCUMULATOR(acc72, 72, false);
TILESIM_ACCUMULATOR(acc80, 80, false);
TILESIM_ACCUMULATOR(cacc32, 32, true);
TILESIM_ACCUMULATOR(cacc48, 48, true);
TILESIM_ACCUMULATOR(cacc64, 64, true);
TILESIM_ACCUMULATOR(cacc80, 80, true);
#undef TILESIM_ACCUMULATOR

template <>
struct accumulator<accfloat> {
    static constexpr bool is_complex = false, is_float = true;
    static constexpr unsigned width = 32, bits = 32;
    static constexpr const char *name = "accfloat";
};

template <>
struct accumulator<caccfloat> {
    static constexpr bool is_complex = true, is_float = true;
    static constexpr unsigned width = 32, bits = 64;
    static constexpr const char *name = "caccfloat";
};

template <class T>
concept Tag = requires { accumulator<T>::bits; };

template <class T>
constexpr unsigned part_bits = element<T>::bits >> element<T>::is_complex;

// The accumulator that a product of A and B goes into, unless the kernel names one.
template <class A, class B>
constexpr auto default_tag() {
    constexpr bool is_complex = element<A>::is_complex || element<B>::is_complex;
    constexpr unsigned product_bits = part_bits<A> + part_bits<B>;
    if constexpr (element<A>::is_float || element<B>::is_float)
        return (std::conditional_t<is_complex, caccfloat, accfloat> *)nullptr;
    else if constexpr (first_generation && product_bits > 48)
        return (std::conditional_t<is_complex, cacc80, acc80> *)nullptr;
    else if constexpr (first_generation)
        return (std::conditional_t<is_complex, cacc48, acc48> *)nullptr;
    else
        return (std::conditional_t<is_complex, cacc64, std::conditional_t<(product_bits > 32), acc64, acc32>> *)nullptr;
}

template <class Wanted, class A, class B>
using tag_for = std::conditional_t<__is_same(Wanted, accauto), __remove_pointer(decltype(default_tag<A, B>())), Wanted>;

}  // namespace tilesim
