// A constraint is a function of a node, a port or a connection, and is set by assigning to its result.
#pragma once

namespace tilesim::host {

template <class Value>
struct constraint {
    const char *name;
    any_port subject;
    here at;

    const Value &operator=(const Value &value) const {
        tell("constraint", at, name, subject, value);
        return value;
    }
};

inline any_port subject_of(const any_port &port) { return port; }
inline any_port subject_of(const adf::node &node) { return {node.number}; }
inline any_port subject_of(const connection &net) { return {net.number}; }

}  // namespace tilesim::host

namespace adf {

struct any_values : tilesim::host::encoded {
    any_values(const auto &one) : encoded(tilesim::host::values(&one, 1)) {}
    template <class T> any_values(const std::vector<T> &all) : encoded(tilesim::host::values(all.data(), all.size())) {}
    template <class T> any_values(std::initializer_list<T> all) : any_values(std::vector(all)) {}
};

#define TILESIM_CONSTRAINT(name, ...) \
    tilesim::host::constraint<__VA_ARGS__> name(const auto &subject, here at = {}) { \
        return {#name, tilesim::host::subject_of(subject), at}; \
    }
TILESIM_CONSTRAINT(source, std::string)
TILESIM_CONSTRAINT(headers, std::vector<std::string>)
TILESIM_CONSTRAINT(initialization_function, std::string)
TILESIM_CONSTRAINT(repetition_count, long long)
TILESIM_CONSTRAINT(stack_size, long long)
TILESIM_CONSTRAINT(heap_size, long long)
TILESIM_CONSTRAINT(dimensions, std::vector<uint32_t>)
TILESIM_CONSTRAINT(samples_per_iteration, long long)
TILESIM_CONSTRAINT(num_buffers, long long)
TILESIM_CONSTRAINT(fifo_depth, long long)
TILESIM_CONSTRAINT(read_access, access_pattern)
TILESIM_CONSTRAINT(write_access, access_pattern)
TILESIM_CONSTRAINT(initial_value, any_values)
TILESIM_CONSTRAINT(async_repetition, long long)
#undef TILESIM_CONSTRAINT

// Nothing here depends on this.
void enable_task_complete_token(const auto &) {}

struct ratio;

template <class Unit = ratio>
tilesim::host::constraint<double> runtime(const kernel &subject, here at = {}) {
    return {"runtime", tilesim::host::subject_of(subject), at};
}

inline void single_buffer(const tilesim::host::any_port &subject, here at = {}) {
    tilesim::host::tell("constraint", at, "num_buffers", subject, 1);
}

}  // namespace adf
