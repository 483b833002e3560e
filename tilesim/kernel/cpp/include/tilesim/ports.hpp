// The ports of an ADF kernel: buffers, windows, streams and the cascade.
#pragma once

namespace tilesim {

// signature.py reads a parameter's facts from the arguments of `port`, and knows these by their places.
enum port_kind { buffer_port, window_port, stream_port, cascade_port };

// What entry.hpp makes for a port. A stream's `start` only says which one it is.
struct port_state {
    char *start;
    unsigned bytes;
    bool is_async = false;
    unsigned blocks = 1;  // that a call acquires. If there are several, they lie in a row, and `start` is before them.
    unsigned position = 0, acquired = 0, released = 0;  // in this call

    void count(unsigned &locks) {
        if (is_async) ++locks;
        else lacking("a kernel that locks a port that is not asynchronous");
    }
};

// Each block of an asynchronous port lasts the same number of calls, and is acquired in the same one of them, the
// `first`. leases.py finds both, while `calls` is 0.
struct lease {
    int calls, first, phase, held, acquired;

    void settle(const port_state &port, bool is_input) {
        bool opens = phase == first;
        phase = phase + 1 == calls ? 0 : phase + 1;
        held += port.acquired - port.released, acquired += port.acquired / port.blocks;
        bool is_regular = (port.acquired == opens * port.blocks)
                          & (is_input ? unsigned(held) <= 1 : port.released == (phase == 0) * port.blocks);
        require(!calls | is_regular, "each block of an asynchronous port lasts as many calls as the first");
    }
};

// A place in something circular of `size`. The address generators wrap at no cost.
inline unsigned wrapped(int place, unsigned size) { return compute<unsigned>("wrap", place, size); }

// `Size` and `Margin` count elements; a size of 0 is left to the graph.
template <port_kind Kind, bool Input, class T, unsigned Size = 0, unsigned Margin = 0, bool Async = false>
struct port : port_state {
    using value_type = T;

    T *data() const requires(Kind == buffer_port) { return (T *)start; }
    T *base() const { return data(); }
    unsigned size() const { return bytes / sizeof(T) - Margin; }

    // Old kernels reach into a window for its place.
    int8 *place() const { return (int8 *)start + wrapped(position, bytes); }
    void move(const void *to) { position = (const char *)to - start; }
    __declspec(property(get = place, put = move)) int8 *ptr;
    int8 *first() const { return (int8 *)start; }
    __declspec(property(get = first)) int8 *head;

    void acquire() {
        count(acquired);
        if (blocks > 1) start += bytes, position = 0;
    }
    void release() { count(released); }
};

template <class... Options>
constexpr unsigned size_in = (0 + ... + Options::size);
template <class... Options>
constexpr unsigned margin_in = (0 + ... + Options::samples);

template <bool Input, bool Async, class T, class... Options>
using buffer = port<buffer_port, Input, T, size_in<Options...>, margin_in<Options...>, Async>;

// A stream of accumulators is the cascade.
template <class T>
concept Lanes = Element<T> || Tag<T>;

template <class T, unsigned N>
using register_of = std::conditional_t<Tag<T>, aie::accum<T, N>, aie::vector<T, N>>;

// A scalar that is narrower than a word takes a whole one on a stream, and lies in its low bits.
template <class T>
using bits_of = std::conditional_t<sizeof(T) == 1, uint8, uint16>;

template <port_kind Kind>
concept Streaming = Kind == stream_port || Kind == cascade_port;

}  // namespace tilesim

namespace adf {

namespace direction {
struct in;
struct out;
struct inout;
}  // namespace direction

constexpr unsigned inherited_extent = 0;

template <unsigned... Sizes>
struct extents { static constexpr unsigned size = (1 * ... * Sizes), samples = 0; };
template <unsigned Samples>
struct margin { static constexpr unsigned size = 0, samples = Samples; };

namespace locking {
struct sync : margin<0> {};
struct async : margin<0> {};
}  // namespace locking

namespace addressing {
struct linear : margin<0> {};
struct circular : margin<0> {};
}  // namespace addressing

template <class... Options>
struct io_buffer_config {
    template <class T, bool Input>
    using buffer = tilesim::buffer<Input, tilesim::one_of<locking::async, Options...>, T, Options...>;
};

template <class T, class... Options> using input_buffer = tilesim::buffer<true, false, T, Options...>;
template <class T, class... Options> using output_buffer = tilesim::buffer<false, false, T, Options...>;
template <class T, class... Options> using input_async_buffer = tilesim::buffer<true, true, T, Options...>;
template <class T, class... Options> using output_async_buffer = tilesim::buffer<false, true, T, Options...>;
// A circular buffer holds what a plain one does, and the circular iterators find the same samples in it.
template <class T, class... Options> using input_circular_buffer = input_buffer<T, Options...>;
template <class T, class... Options> using output_circular_buffer = output_buffer<T, Options...>;
template <class T, class... Options> using input_async_circular_buffer = input_async_buffer<T, Options...>;
template <class T, class... Options> using output_async_circular_buffer = output_async_buffer<T, Options...>;
template <class T, class Direction, class Config = io_buffer_config<>>
using io_buffer = Config::template buffer<T, __is_same(Direction, direction::in)>;
template <class T, unsigned Size = 0, unsigned Margin = 0>
using input_buffer_1d = tilesim::port<tilesim::buffer_port, true, T, Size, Margin>;
template <class T, unsigned Size = 0>
using output_buffer_1d = tilesim::port<tilesim::buffer_port, false, T, Size>;

template <class T> using input_window = tilesim::port<tilesim::window_port, true, T>;
template <class T> using output_window = tilesim::port<tilesim::window_port, false, T>;
template <class T> using input_stream = tilesim::port<tilesim::stream_port, true, T>;
template <class T> using output_stream = tilesim::port<tilesim::stream_port, false, T>;
template <class T> using input_cascade = tilesim::port<tilesim::cascade_port, true, T>;
template <class T> using output_cascade = tilesim::port<tilesim::cascade_port, false, T>;

}  // namespace adf

using adf::input_buffer, adf::output_buffer, adf::input_async_buffer, adf::output_async_buffer;
using adf::input_circular_buffer, adf::output_circular_buffer;
using adf::input_async_circular_buffer, adf::output_async_circular_buffer;
using adf::input_cascade, adf::input_stream, adf::input_window;
using adf::output_cascade, adf::output_stream, adf::output_window;

#define TILESIM_PORTS(kind, T) \
    using input_##kind##_##T = input_##kind<T>; \
    using output_##kind##_##T = output_##kind<T>;
#define TILESIM_TYPED_PORTS(T) TILESIM_PORTS(window, T) TILESIM_PORTS(stream, T)
TILESIM_TYPED_PORTS(int8) TILESIM_TYPED_PORTS(uint8) TILESIM_TYPED_PORTS(int16) TILESIM_TYPED_PORTS(uint16)
TILESIM_TYPED_PORTS(int32) TILESIM_TYPED_PORTS(uint32) TILESIM_TYPED_PORTS(cint16) TILESIM_TYPED_PORTS(cint32)
TILESIM_TYPED_PORTS(float) TILESIM_TYPED_PORTS(cfloat) TILESIM_TYPED_PORTS(bfloat16)
TILESIM_PORTS(stream, acc48) TILESIM_PORTS(stream, cacc48) TILESIM_PORTS(stream, acc80) TILESIM_PORTS(stream, cacc80)
TILESIM_PORTS(stream, accfloat)
#undef TILESIM_TYPED_PORTS
#undef TILESIM_PORTS

// Streams and the cascade

enum class aie_stream_resource_in { none, a, b };
enum class aie_stream_resource_out { none, a, b };

template <aie_stream_resource_in = aie_stream_resource_in::none, tilesim::port_kind Kind, class T>
    requires tilesim::Streaming<Kind>
T readincr(tilesim::port<Kind, true, T> *from) {
    if constexpr (sizeof(T) < sizeof(int32))
        return __builtin_bit_cast(T, tilesim::bits_of<T>(tilesim::effect<int32>("get", from->start)));
    else return tilesim::effect<T>("get", from->start);
}

template <unsigned N, aie_stream_resource_in = aie_stream_resource_in::none, tilesim::port_kind Kind, class T>
    requires tilesim::Streaming<Kind>
auto readincr_v(tilesim::port<Kind, true, T> *from) {
    return tilesim::effect<tilesim::register_of<T, N>>("get", from->start);
}

template <tilesim::port_kind Kind, class T>
T readincr(tilesim::port<Kind, true, T> *from, bool &is_last) {
    is_last = tilesim::unknown<uint8>("the flag of a packet's last word");
    return readincr(from);
}

template <unsigned N, aie_stream_resource_in = aie_stream_resource_in::none>
auto readincr_v(auto *from, bool &is_last) {
    is_last = tilesim::unknown<uint8>("the flag of a packet's last word");
    return readincr_v<N>(from);
}

template <unsigned N, class T, tilesim::port_kind Kind>
auto readincr_v(tilesim::port<Kind, true, std::type_identity_t<T>> *from) { return readincr_v<N>(from); }

// The flag marks a packet's last word, which nothing here reads.
template <aie_stream_resource_out = aie_stream_resource_out::none, tilesim::port_kind Kind, class T, class Value>
    requires tilesim::Streaming<Kind>
void writeincr(tilesim::port<Kind, false, T> *to, const Value &value, bool = false) {
    if constexpr (tilesim::Register<Value>) tilesim::effect("put", to->start, value);
    else if constexpr (sizeof(T) >= sizeof(int32)) tilesim::effect("put", to->start, T(value));
    else if constexpr (std::is_integral_v<T>) tilesim::effect("put", to->start, int32(T(value)));
    else tilesim::effect("put", to->start, int32(__builtin_bit_cast(tilesim::bits_of<T>, T(value))));
}

template <class T, unsigned N>
void writeincr(auto *to, const tilesim::register_of<T, N> &value, bool = false) { writeincr(to, value); }

// A packet stream is a stream of words. A header holds its sender's tile, which a kernel doesn't know here.
using input_pktstream = input_stream<int32>;
using output_pktstream = output_stream<int32>;

uint32 getPacketid(const auto *, int) { return tilesim::unknown<uint32>("`getPacketid`"); }
void writeHeader(auto *, unsigned, unsigned) { tilesim::lacking("a kernel that writes a packet's header"); }

template <unsigned N>
void writeincr_v(auto *to, const tilesim::Register auto &value) { writeincr(to, value); }

namespace tilesim {

template <port_kind Kind, class T, class Value> requires Streaming<Kind>
auto &operator>>(port<Kind, true, T> &from, Value &value) {
    if constexpr (Register<Value>) value = readincr_v<Value::size()>(&from);
    else value = readincr(&from);
    return from;
}

template <port_kind Kind, class T> requires Streaming<Kind>
auto &operator<<(port<Kind, false, T> &to, const auto &value) {
    writeincr(&to, value);
    return to;
}

template <port_kind Kind, class T, Register Value>
auto *operator>>(port<Kind, true, T> *from, Value &value) { return &(*from >> value); }
template <port_kind Kind, class T, Register Value>
auto *operator<<(port<Kind, false, T> *to, const Value &value) { return &(*to << value); }

template <bool Input, class T>
using window = port<window_port, Input, T>;

template <bool Input, class T>
T *current(window<Input, T> *w) { return (T *)w->place(); }

}  // namespace tilesim

// Windows, which are circular

template <bool Input, class T>
void window_incr(tilesim::window<Input, T> *w, int count) { w->position += count * sizeof(T); }
void window_decr(auto *w, int count) { window_incr(w, -count); }
unsigned window_size(const auto *w) { return w->size(); }
void window_copy(auto *to, const auto *from) { *to = *from; }
void window_acquire(auto *w) { w->acquire(); }
void window_release(auto *w) { w->release(); }

template <bool Input, class T>
T window_read(tilesim::window<Input, T> *w) { return *tilesim::current(w); }

template <unsigned N, aie_dm_resource = aie_dm_resource::none, bool Input, class T>
aie::vector<T, N> window_read_v(tilesim::window<Input, T> *w) {
    // A long vector may wrap between its loads.
    if constexpr (N * sizeof(T) > aie::vector_decl_align) {
        tilesim::window<Input, T> later = *w;
        window_incr(&later, N / 2);
        return aie::concat(window_read_v<N / 2>(w), window_read_v<N / 2>(&later));
    } else {
        return aie::load_v<N>(tilesim::current(w));
    }
}

template <class Value>
void window_read(auto *w, Value &value) {
    if constexpr (aie::Vector<Value>) value = window_read_v<Value::size()>(w);
    else value = window_read(w);
}

template <class T, class Value>
void window_write(output_window<T> *w, const Value &value) {
    if constexpr (aie::Vector<Value>) aie::store_v(tilesim::current(w), value);
    else *tilesim::current(w) = value;
}

namespace tilesim {

template <class Value>
Value stepped(auto *w, int direction, const Value &value) {
    if constexpr (aie::Vector<Value>) window_incr(w, direction * Value::size());
    else window_incr(w, direction);
    return value;
}

}  // namespace tilesim

auto window_readincr(auto *w) { return tilesim::stepped(w, 1, window_read(w)); }
auto window_readdecr(auto *w) { return tilesim::stepped(w, -1, window_read(w)); }
void window_readincr(auto *w, auto &value) { window_read(w, value), tilesim::stepped(w, 1, value); }
void window_readdecr(auto *w, auto &value) { window_read(w, value), tilesim::stepped(w, -1, value); }
void window_writeincr(auto *w, const auto &value) { window_write(w, value), tilesim::stepped(w, 1, value); }

template <unsigned N, aie_dm_resource = aie_dm_resource::none>
auto window_readincr_v(auto *w) { return tilesim::stepped(w, 1, window_read_v<N>(w)); }
template <unsigned N, aie_dm_resource = aie_dm_resource::none>
auto window_readdecr_v(auto *w) { return tilesim::stepped(w, -1, window_read_v<N>(w)); }

template <unsigned N> void window_read_v(auto *w, aie::Vector auto &v) { v = window_read_v<N>(w); }
template <unsigned N> void window_readincr_v(auto *w, aie::Vector auto &v) { v = window_readincr_v<N>(w); }
template <unsigned N> void window_readdecr_v(auto *w, aie::Vector auto &v) { v = window_readdecr_v<N>(w); }
template <unsigned N> void window_incr_v(auto *w, int count) { window_incr(w, N * count); }
template <unsigned N> void window_decr_v(auto *w, int count) { window_decr(w, N * count); }

// The older spellings have the number of lanes in their names.
#define TILESIM_LANES(N) \
    auto readincr_v##N(auto *from) { return readincr_v<N>(from); } \
    void writeincr_v##N(auto *to, const auto &value) { writeincr(to, value); } \
    auto window_read_v##N(auto *w) { return window_read_v<N>(w); } \
    auto window_readincr_v##N(auto *w) { return window_readincr_v<N>(w); } \
    auto window_readdecr_v##N(auto *w) { return window_readdecr_v<N>(w); } \
    void window_incr_v##N(auto *w, int count) { window_incr(w, N * count); } \
    void window_decr_v##N(auto *w, int count) { window_decr(w, N * count); }
TILESIM_LANES(2) TILESIM_LANES(4) TILESIM_LANES(8) TILESIM_LANES(16) TILESIM_LANES(32) TILESIM_LANES(64)
#undef TILESIM_LANES
