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
    access_pattern(std::initializer_list<access_pattern> parts) {
        for (const access_pattern &part : parts) tilings.insert(tilings.end(), part.tilings.begin(), part.tilings.end());
    }
};

inline std::string json(const access_pattern &pattern) { return tilesim::host::json(pattern.tilings); }

inline access_pattern tiling(const std::vector<tiling_parameters> &several) {
    access_pattern pattern;
    pattern.tilings = several;
    return pattern;
}

inline access_pattern tiling(const tiling_parameters &one) { return tiling(std::vector{one}); }

template <class T>
struct shared_buffer : node {
    static shared_buffer create(const std::vector<uint32_t> &shape, size_t inputs, size_t outputs, here at = {}) {
        shared_buffer made;
        made.declare("buffer", at, false, tilesim::element<T>::name, shape, inputs, outputs);
        return made;
    }
};

template <class T>
struct external_buffer : host_memory {
    static external_buffer create(const std::vector<uint32_t> &shape, size_t inputs, size_t outputs, here at = {}) {
        external_buffer made;
        made.declare("buffer", at, true, tilesim::element<T>::name, shape, inputs, outputs);
        return made;
    }

    return_code setAddress(const void *, here at = {}) const {
        tilesim::host::lacking("`setAddress`; use `gm2aie_nb` and `aie2gm_nb`", at);
        return ok;
    }
};

}  // namespace adf
