// What `main` can do with a graph.
#pragma once

namespace adf {

class graph {
    using any_port = tilesim::host::any_port;

public:
    // A graph that is a global variable has a name, and one that is part of another has none.
    graph() { tilesim::host::tell("graph", {{}, "", 0}, number, tilesim::host::name_at(this)); }
    virtual ~graph() = default;  // So this lies at the start of a class with virtual functions of its own.

    return_code init(here at = {}) { return told("init", at); }
    return_code run(here at = {}) { return told("run", at, nullptr); }
    return_code run(int iterations, here at = {}) { return told("run", at, iterations); }
    return_code resume(here at = {}) { return told("resume", at); }
    return_code wait(here at = {}) { return asked("wait", at, 0); }
    return_code wait(unsigned cycles, here at = {}) { return asked("wait", at, cycles); }
    return_code end(here at = {}) { return asked("end", at, 0); }
    return_code end(unsigned cycles, here at = {}) { return asked("end", at, cycles); }

    template <class T>
    return_code update(const any_port &parameter, const T *values, size_t count, here at = {}) {
        return told("update", at, parameter, tilesim::host::values(values, count));
    }
    template <class T>
    return_code update(const any_port &parameter, T value, here at = {}) { return update(parameter, &value, 1, at); }

    template <class T>
    return_code read(const any_port &parameter, T *values, size_t count, here at = {}) {
        return asked("read", at, parameter, (uintptr_t)values, count * sizeof(T));
    }
    template <class T>
    return_code read(const any_port &parameter, T &value, here at = {}) { return read(parameter, &value, 1, at); }

private:
    int number = tilesim::host::numbered();

    return_code told(const char *name, here at, const auto &...arguments) {
        tilesim::host::tell(name, at, number, arguments...);
        return ok;
    }
    return_code asked(const char *name, here at, const auto &...arguments) {
        return return_code(tilesim::host::ask(name, at, number, arguments...));
    }
};

// The performance counters of the interface tiles.
struct event {
    using handle = int;
    static constexpr handle invalid_handle = -1;

    enum io_profiling_option {
        io_total_stream_running_to_idle_cycles,
        io_stream_start_to_bytes_transferred_cycles,
        io_stream_start_difference_cycles,
        io_stream_running_event_count,
    };

    static handle start_profiling(const IoAttr &port, io_profiling_option option, uint32_t bytes = 0, here at = {}) {
        if (option == io_stream_start_to_bytes_transferred_cycles) return started(at, "span", port.number, bytes);
        return started(at, option == io_stream_running_event_count ? "words" : "other", port.number, 0);
    }
    static handle start_profiling(const IoAttr &, const IoAttr &to, io_profiling_option, uint32_t = 0, here at = {}) {
        return started(at, "latency", to.number, 0);
    }
    static long long read_profiling(handle counter, here at = {}) { return tilesim::host::ask("count", at, counter); }
    static void stop_profiling(handle) {}

private:
    static handle started(here at, const char *what, int port, uint32_t bytes) {
        return tilesim::host::ask("profile", at, what, port, bytes);
    }
};

}  // namespace adf
