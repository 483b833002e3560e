// AIE2P's block floating point. In memory a block is a byte of exponent, and then eight of mantissa.
#pragma once

namespace aie {

template <class T, unsigned Elems>
struct block_vector {
    static_assert(__is_same(T, bfp16ebs8));
    using value_type = T;
    static constexpr const char *ir_name = "bfp16";

    // No other vector holds halves, so LLVM's type alone says that a value is of blocks.
    typedef _Float16 storage __attribute__((ext_vector_type(Elems / 2)));
    storage data;

    static constexpr unsigned size() { return Elems; }
    static constexpr unsigned memory_bytes() { return Elems + Elems / 8; }
};

template <class T, unsigned Elems, aie_dm_resource = aie_dm_resource::none>
class block_vector_input_buffer_stream {
    using Blocks = block_vector<T, Elems>;
    const T *place;

public:
    block_vector_input_buffer_stream(const T *start) : place(start) {}

    void seek(int vectors) { place += vectors * int(Blocks::memory_bytes()); }
    Blocks pop() { return pop_seek(0); }

    Blocks pop_seek(int vectors) {
        const auto blocks = tilesim::read<Blocks>("load_blocks", place);
        seek(1 + vectors);
        return blocks;
    }

    auto &operator>>(Blocks &blocks) {
        blocks = pop();
        return *this;
    }
};

template <class T, unsigned Elems, aie_dm_resource = aie_dm_resource::none>
class block_vector_output_buffer_stream {
    using Blocks = block_vector<T, Elems>;
    T *place;

public:
    block_vector_output_buffer_stream(T *start) : place(start) {}

    void seek(int vectors) { place += vectors * int(Blocks::memory_bytes()); }

    void push(const Blocks &blocks) {
        tilesim::write("store_blocks", place, blocks);
        seek(1);
    }

    auto &operator<<(const Blocks &blocks) {
        push(blocks);
        return *this;
    }
};

}  // namespace aie

using v64bfp16ebs8 = aie::block_vector<bfp16ebs8, 64>;

template <aie::Accum Acc>
v64bfp16ebs8 to_v64bfp16ebs8(const Acc &acc) { return acc.template to_vector<bfp16ebs8>(); }

// `acc + a * transpose(b)`: the lanes that share an exponent run along the inner axis of both.
template <aie::Accum Acc>
tilesim::accum_of<Acc> mac_8x8_8x8T(const v64bfp16ebs8 &a, const v64bfp16ebs8 &b, const Acc &acc) {
    return tilesim::compute<tilesim::accum_of<Acc>>("block_multiply", acc, a, b, 8, 8, 8);
}

auto mul_8x8_8x8T(const auto &a, const auto &b) { return mac_8x8_8x8T(a, b, aie::zeros<accfloat, 64>()); }
