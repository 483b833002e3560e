// Shared buffers in memory tiles, external buffers in DRAM, and the tilings by which they are read and written.
#pragma once

namespace adf {

struct traversing_parameters {
    uint32_t dimension, stride, wrap;
};

struct tiling_parameters {
    std::vector<uint32_t> buffer_dimension, tiling_dimension;
    std::vector<int32_t> offset;
    std::vector<traversing_parameters> tile_traversal;
    int packet_port_id = -1;
    uint32_t repetition = 1, phase = 0;
    std::vector<uint32_t> boundary_dimension;
};

inline std::string json(const traversing_parameters &step) {
    return tilesim::host::list(step.dimension, step.stride, step.wrap).text;
}

inline std::string json(const tiling_parameters &each) {
    return tilesim::host::list(each.buffer_dimension, each.tiling_dimension, each.offset, each.tile_traversal,
                               each.boundary_dimension, each.repetition, each.packet_port_id, each.phase).text;
}

// Tilings that run one after the other.
struct access_pattern {
    std::vector<tiling_parameters> tilings;

    access_pattern() = default;
    access_pattern(const tiling_parameters &one) : tilings{one} {}
    access_pattern(std::initializer_list<access_pattern> parts) : access_pattern(std::vector(parts)) {}
    access_pattern(const std::vector<access_pattern> &parts) {
        for (const access_pattern &part : parts) tilings.insert(tilings.end(), part.tilings.begin(), part.tilings.end());
    }
};

inline std::string json(const access_pattern &pattern) { return tilesim::host::json(pattern.tilings); }

inline access_pattern tiling(const tiling_parameters &one) { return access_pattern(one); }
inline access_pattern tiling(const std::vector<tiling_parameters> &several) {
    return std::vector<access_pattern>(several.begin(), several.end());
}

template <class T>
struct shared_buffer : node {
    static shared_buffer create(const std::vector<uint32_t> &shape, size_t inputs, size_t outputs, here at = {}) {
        shared_buffer made;
        made.declare("buffer", at, false, tilesim::element<T>::name, shape, inputs, outputs);
        return made;
    }
};

// `main` starts each pass of each port. The whole buffer moves when the first port starts that pass.
template <class T>
struct external_buffer : IoAttr {
    static external_buffer create(const std::vector<uint32_t> &shape, size_t inputs, size_t outputs, here at = {}) {
        external_buffer made;
        made.declare("buffer", at, true, tilesim::element<T>::name, shape, inputs, outputs);
        for (uint32_t size : shape) made.bytes *= size;
        return made;
    }

    void setAddress(const void *start) { address = start; }

    return_code gm2aie_nb(const output_port &port, here at = {}) {
        if (starts_pass(port, at)) tilesim::host::tell("send", at, number, tilesim::host::hex(address, bytes));
        return ok;
    }
    return_code aie2gm_nb(const input_port &port, here at = {}) {
        if (starts_pass(port, at)) tilesim::host::tell("receive", at, number, (uintptr_t)address, bytes);
        return ok;
    }
    return_code wait(const tilesim::host::any_port &, here at = {}) const {
        return return_code(tilesim::host::ask("wait_port", at, number));
    }

private:
    const void *address = nullptr;
    size_t bytes = sizeof(T);
    int passes = 0;
    std::map<int, int> started;  // passes, by port

    bool starts_pass(const tilesim::host::any_port &port, here at) {
        if (!address) tilesim::host::ask("no_address", at);
        return ++started[port.index] > passes && ++passes;
    }
};

}  // namespace adf
