// How an operation of the core reaches the kernel IR. It is a call of a function with no body, whose arguments are the
// operation's name, the names of its result's and operands' types, and its operands. operations.py has the list.
#pragma once

namespace tilesim {

// entry.py tells LLVM that `opaque_convert` and `opaque_effect` touch nothing of the kernel's memory.
template <class Result, class... Arguments>
[[gnu::const, clang::nomerge]] Result opaque_compute(Arguments...) noexcept;
template <class Result, class... Arguments>
[[gnu::pure, clang::nomerge]] Result opaque_read(Arguments...) noexcept;
template <class... Arguments>
[[clang::nomerge]] void opaque_write(Arguments...) noexcept;
template <class Result, class... Arguments>
[[clang::nomerge]] Result opaque_convert(Arguments...) noexcept;
template <class Result, class... Arguments>
[[clang::nomerge]] Result opaque_effect(Arguments...) noexcept;

// A vector or an accumulator.
template <class T>
concept Register = requires { T::ir_name; };

template <class T>
constexpr const char *ir_name = "";
template <Register T>
constexpr const char *ir_name<T> = T::ir_name;
template <Element T>
constexpr const char *ir_name<T> = element<T>::name;

template <class T>
constexpr auto lanes_of(const T &value) {
    if constexpr (Register<T>)
        return value.data;
    else if constexpr (__is_same(T, bool))
        return uint8(value);
    else if constexpr (Element<T>)
        return __builtin_bit_cast(typename element<T>::lane, value);
    else
        return static_cast<std::decay_t<const T>>(value);
}

template <class T>
using lanes_t = decltype(lanes_of(std::declval<T>()));

template <class T>
T from_lanes(lanes_t<T> lanes) {
    if constexpr (Register<T>) {
        T result;
        result.data = lanes;
        return result;
    } else {
        return __builtin_bit_cast(T, lanes);
    }
}

// An operation whose result depends on its operands alone.
template <class Result, class... Operands>
Result compute(const char *name, const Operands &...operands) {
    return from_lanes<Result>(
        opaque_compute<lanes_t<Result>>(name, ir_name<Result>, ir_name<Operands>..., lanes_of(operands)...));
}

// An operation that also reads memory.
template <class Result, class... Operands>
Result read(const char *name, const Operands &...operands) {
    return from_lanes<Result>(
        opaque_read<lanes_t<Result>>(name, ir_name<Result>, ir_name<Operands>..., lanes_of(operands)...));
}

// An operation that writes memory.
template <class... Operands>
void write(const char *name, const Operands &...operands) {
    opaque_write(name, ir_name<void>, ir_name<Operands>..., lanes_of(operands)...);
}

// An operation that also reads the core's rounding and saturation modes.
template <class Result, class... Operands>
Result convert(const char *name, const Operands &...operands) {
    return from_lanes<Result>(
        opaque_convert<lanes_t<Result>>(name, ir_name<Result>, ir_name<Operands>..., lanes_of(operands)...));
}

// An operation that must run, and in its place among others of its kind.
template <class Result = void, class... Operands>
Result effect(const char *name, const Operands &...operands) {
    if constexpr (__is_same(Result, void))
        opaque_effect<void>(name, ir_name<Result>, ir_name<Operands>..., lanes_of(operands)...);
    else
        return from_lanes<Result>(
            opaque_effect<lanes_t<Result>>(name, ir_name<Result>, ir_name<Operands>..., lanes_of(operands)...));
}

inline void require(bool holds, const char *condition) { effect("assert", holds, condition); }

// Stands for a part of the API that tilesim doesn't model.
template <class Result = void>
Result lacking(const char *what) { return effect<Result>("lacking", what); }

// This is the result of a function that lacking.py stands in for.
struct anything {
    template <class T> operator T() const { return {}; }
};

// Stands for a value that tilesim doesn't model. A kernel may print it or drop it.
template <class Result>
Result unknown(const char *what) { return effect<Result>("unknown", what); }

// hints.py puts one of these round each loop that has a hint of its count.
struct passes {
    unsigned least, most, line, made = 0;

    constexpr void count() { ++made; }
    constexpr ~passes() {
        if (!__builtin_is_constant_evaluated()) effect("passes", made, least, most, line);
    }
};

// Calls `body` with each number below Count, as a constant. It leaves no loop behind.
template <unsigned Count>
constexpr void repeat(auto &&body) {
    [&]<unsigned... Index>(std::integer_sequence<unsigned, Index...>) {
        (body(std::integral_constant<unsigned, Index>()), ...);
    }(std::make_integer_sequence<unsigned, Count>());
}

}  // namespace tilesim

inline void event0() { tilesim::effect("event", 0); }
inline void event1() { tilesim::effect("event", 1); }
