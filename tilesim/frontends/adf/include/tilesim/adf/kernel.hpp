// A kernel is recorded by its C++ name. Its code is compiled apart, for the core, and its class is never constructed here.
#pragma once

namespace tilesim::host {

// What the latest `registerKernelClass` registered.
inline const char *registered_function;

template <class T>
encoded argument(const T &value) { return list(false, values(&value, 1)); }
template <class T>
encoded argument(const std::vector<T> &array) { return list(true, values(array.data(), array.size())); }
template <class T, size_t Size>
encoded argument(const T (&array)[Size]) { return list(true, values(array, Size)); }

}  // namespace tilesim::host

#define REGISTER_FUNCTION(...) ::tilesim::host::registered_function = #__VA_ARGS__
#define REGISTER_PARAMETER(...)

namespace adf {

struct kernel : node {
    tilesim::host::ports<inout_port> inout{"inout"};
    tilesim::host::ports<input_port> param{"param"};

    template <class Result, class... Parameters>
    static kernel create(Result (*function)(Parameters...), here at = {}) {
        return made(at, tilesim::host::name_at((const void *)function), nullptr, tilesim::host::list());
    }

    // No default argument can follow a pack, so such a kernel is known by the line of its `source`.
    template <class Class>
    static kernel create_object(const auto &...arguments) {
        using namespace tilesim::host;
        registered_function = "";
        Class::registerKernelClass();
        return made({{}, "", 0}, registered_function, demangled(typeid(Class).name()), list(argument(arguments)...));
    }

private:
    static kernel made(here at, const auto &...description) {
        kernel result;
        result.declare("kernel", at, description...);
        result.inout.number = result.param.number = result.number;
        return result;
    }
};

}  // namespace adf
