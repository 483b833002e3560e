// Buffer streams, which read or write a buffer's vectors in turn: in order, or along a tensor's dimensions.
#pragma once

namespace aie {

// A dimension's size, and its step from one start to the next.
struct tensor_dim { unsigned num; int step; };

// The hardware's own walks: how many increments each dimension makes, and those increments.
struct dim_2d { unsigned num1; int inc1, inc2; };
struct dim_3d { unsigned num1; int inc1; unsigned num2; int inc2, inc3; };

}  // namespace aie

namespace tilesim {

// A walk in bytes, from one in units of `size` bytes.
constexpr int walk(int size, int increment) { return increment * size; }
constexpr dims_2d_t walk(int size, aie::dim_2d d) { return {d.num1, d.inc1 * size, d.inc2 * size}; }
constexpr dims_3d_t walk(int size, aie::dim_3d d) { return {d.num1, d.inc1 * size, d.num2, d.inc2 * size, d.inc3 * size}; }

// An address generator takes three dimensions at most. So a tensor is a walk for each three, from the outermost.
constexpr auto walks(int size) { return std::tuple(); }
constexpr auto walks(int size, aie::tensor_dim a) { return std::tuple(a.step * size); }

constexpr auto walks(int size, aie::tensor_dim a, aie::tensor_dim b) {
    return std::tuple(dims_2d_from_steps(b.num, b.step * size, a.step * size));
}

constexpr auto walks(int size, aie::tensor_dim a, aie::tensor_dim b, aie::tensor_dim c, auto... inner) {
    const auto outer = dims_3d_from_steps(c.num, c.step * size, b.num, b.step * size, a.step * size);
    return std::tuple_cat(std::tuple(outer), walks(size, inner...));
}

template <class T, unsigned Lanes, class Walks>
struct tensor { Walks walks; };

// With inner walks, `pop` gives a stream over those, and else a vector.
template <class T, unsigned Lanes, bool IsAligned, class Walk, class... Inner>
struct buffer_stream {
    using Item = loaded<Lanes, T>;
    T *place;
    Walk own;
    std::tuple<Inner...> inner;

    buffer_stream(T *start, Walk own = Item::bytes(), Inner... inner) : place(start), own(own), inner(inner...) {}

    auto pop() {
        if constexpr (sizeof...(Inner)) return std::make_from_tuple<buffer_stream<T, Lanes, IsAligned, Inner...>>(std::tuple_cat(std::tuple(step()), inner));
        else return aie::load_unaligned_v<Lanes>(step(), IsAligned ? Lanes : 1);
    }

    void push(const Item &v) { v.store_unaligned(step(), IsAligned ? Lanes : 1); }
    buffer_stream &operator>>(Item &v) { return v = pop(), *this; }
    buffer_stream &operator<<(const Item &v) { return push(v), *this; }

private:
    T *step() {
        if constexpr (__is_same(Walk, int)) return std::exchange(place, byte_incr(place, own));
        else if constexpr (__is_same(Walk, dims_2d_t)) return std::exchange(place, add_2d_byte(place, own));
        else return std::exchange(place, add_3d_byte(place, own));
    }
};

}  // namespace tilesim

namespace aie {

#define TILESIM_DESCRIPTOR(name, ...) \
    template <class T, unsigned Lanes> \
    constexpr auto name(auto... dims) { \
        constexpr int vector_bytes = vector<T, Lanes>::bytes(); \
        const auto walks = __VA_ARGS__; \
        return tilesim::tensor<T, Lanes, __remove_const(decltype(walks))>{walks}; \
    }
TILESIM_DESCRIPTOR(make_tensor_descriptor, tilesim::walks(vector_bytes, dims...))
TILESIM_DESCRIPTOR(make_tensor_descriptor_bytes, tilesim::walks(1, dims...))
TILESIM_DESCRIPTOR(make_tensor_descriptor_from_native, std::tuple(tilesim::walk(vector_bytes, dims)...))
TILESIM_DESCRIPTOR(make_tensor_descriptor_from_native_bytes, std::tuple(tilesim::walk(1, dims)...))
#undef TILESIM_DESCRIPTOR

template <aie_dm_resource = aie_dm_resource::none, class T, class Element, unsigned Lanes, class... Walks>
auto make_tensor_buffer_stream(T *start, const tilesim::tensor<Element, Lanes, std::tuple<Walks...>> &tensor) {
    using Stream = tilesim::buffer_stream<T, Lanes, true, Walks...>;
    return std::make_from_tuple<Stream>(std::tuple_cat(std::tuple(start), tensor.walks));
}

template <aie_dm_resource = aie_dm_resource::none>
auto make_restrict_tensor_buffer_stream(auto *start, const auto &tensor) {
    return make_tensor_buffer_stream(tilesim::restricted(start), tensor);
}

#define TILESIM_STREAM(name, qualifier, is_aligned) \
    template <class T, unsigned Lanes, aie_dm_resource = aie_dm_resource::none> \
    using name = tilesim::buffer_stream<qualifier T, Lanes, is_aligned, int>; \
    template <unsigned Lanes, aie_dm_resource = aie_dm_resource::none, class T> \
    name<T, Lanes> make_##name(qualifier T *start) { return start; }
TILESIM_STREAM(vector_input_buffer_stream, const, true) TILESIM_STREAM(vector_output_buffer_stream, , true)
TILESIM_STREAM(unaligned_vector_input_buffer_stream, const, false) TILESIM_STREAM(unaligned_vector_output_buffer_stream, , false)
#undef TILESIM_STREAM

}  // namespace aie
