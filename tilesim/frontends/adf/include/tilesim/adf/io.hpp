// PLIOs and GMIOs, in today's spelling and in the older one with a platform.
#pragma once

namespace adf {

enum plio_type { plio_32_bits = 32, plio_64_bits = 64, plio_128_bits = 128 };

struct IoAttr : node {};

struct PLIO : IoAttr {
    PLIO() = default;
    PLIO(std::string name, plio_type bits, std::string file, double megahertz, bool binary, bool hex, here at = {}) {
        if (binary) tilesim::host::lacking("a binary data file", at);
        declare("plio", at, name, bits, file, megahertz, hex);
    }
    PLIO(std::string name, plio_type bits, std::string file, double megahertz = 0, bool hex = false, here at = {})
        : PLIO(name, bits, file, megahertz, false, hex, at) {}
    PLIO(std::string name, plio_type bits = plio_32_bits, double megahertz = 0, here at = {})
        : PLIO(name, bits, "", megahertz, false, at) {}
    PLIO(std::string name, std::string file, here at = {}) : PLIO(name, plio_32_bits, file, 0, false, at) {}
};

template <class Direction>
struct directed_plio : PLIO {
    using PLIO::PLIO;
    using text = std::string;

    static directed_plio create(text name, plio_type bits, text file, double megahertz, bool binary, bool hex,
                                here at = {}) {
        return {name, bits, file, megahertz, binary, hex, at};
    }
    static directed_plio create(text name, plio_type bits, text file, double megahertz = 0, bool hex = false,
                                here at = {}) {
        return {name, bits, file, megahertz, hex, at};
    }
    static directed_plio create(text name, plio_type bits = plio_32_bits, double megahertz = 0, here at = {}) {
        return {name, bits, megahertz, at};
    }
    static directed_plio create(plio_type bits = plio_32_bits, text file = "", double megahertz = 0, bool hex = false,
                                here at = {}) {
        return {"", bits, file, megahertz, hex, at};
    }
    static directed_plio create(text name, text file, here at = {}) { return {name, file, at}; }
};

struct FileIO : PLIO {
    FileIO(std::string name, std::string file, here at = {}) : PLIO(name, file, at) {}
    FileIO(std::string file, here at = {}) : PLIO("", file, at) {}
};

using input_plio = directed_plio<input>;
using output_plio = directed_plio<output>;

// `main` moves the data of a GMIO. Sizes are in bytes. The burst length and the bandwidth are for Vitis's NoC compiler.
struct GMIO : IoAttr {
    GMIO() = default;
    GMIO(std::string name, size_t, size_t, here at = {}) { declare("gmio", at, name); }

    return_code gm2aie_nb(const void *start, size_t bytes, here at = {}) const {
        tilesim::host::tell("send", at, number, tilesim::host::hex(start, bytes));
        return ok;
    }
    return_code aie2gm_nb(void *start, size_t bytes, here at = {}) const {
        tilesim::host::tell("receive", at, number, (uintptr_t)start, bytes);
        return ok;
    }
    return_code wait(here at = {}) const { return return_code(tilesim::host::ask("wait_port", at, number)); }
    return_code gm2aie(const void *start, size_t bytes, here at = {}) const { return gm2aie_nb(start, bytes, at), wait(at); }
    return_code aie2gm(void *start, size_t bytes, here at = {}) const { return aie2gm_nb(start, bytes, at), wait(at); }

    static void *malloc(size_t bytes) { return ::calloc(bytes, 1); }
    static void free(void *start) { ::free(start); }
};

template <class Direction>
struct directed_gmio : GMIO {
    using GMIO::GMIO;

    static directed_gmio create(std::string name, size_t burst, size_t bandwidth, here at = {}) {
        return {name, burst, bandwidth, at};
    }
    static directed_gmio create(size_t burst, size_t bandwidth, here at = {}) { return {"", burst, bandwidth, at}; }
};

using input_gmio = directed_gmio<input>;
using output_gmio = directed_gmio<output>;

namespace simulation {

// A platform takes its inputs and then its outputs. Each is a port, or the name of a data file.
template <unsigned Inputs, unsigned Outputs>
struct platform {
    std::vector<output_port> src;
    std::vector<input_port> sink;

    platform(const auto &...ports) {
        static_assert(sizeof...(ports) == Inputs + Outputs, "a platform takes one argument for each of its ports");
        (add(ports), ...);
    }

private:
    void add(const IoAttr *port) { src.size() < Inputs ? src.push_back(port->out[0]) : sink.push_back(port->in[0]); }
    void add(const std::string &file) { add(new PLIO("", file, {{}, "", 0})); }
};

}  // namespace simulation

}  // namespace adf
