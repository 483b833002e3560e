// The program talks to tilesim over two pipes. A message is a line of JSON: its name, a file, a line, and its arguments.
#pragma once

extern "C" char *__cxa_demangle(const char *, char *, size_t *, int *);

// compiler.py fills in this table, which ends with a null.
extern "C" struct tilesim_symbol {
    const void *address;
    const char *name;
} tilesim_symbols[];

namespace tilesim::host {

// As a default argument, this is the line of the call.
struct here {
    struct unused {};
    here(unused = {}, const char *file = __builtin_FILE(), int line = __builtin_LINE()) : file(file), line(line) {}
    const char *file;
    int line;
};

// Text that is JSON already.
struct encoded {
    std::string text;
};

inline std::string json(const encoded &value) { return value.text; }
inline std::string json(std::nullptr_t) { return "null"; }
inline std::string json(bool value) { return value ? "true" : "false"; }
inline std::string json(long long value) { return std::to_string(value); }
inline std::string json(double value) { return std::isfinite(value) ? std::to_string(value) : "null"; }

template <class Number>
    requires std::is_integral_v<Number> || std::is_enum_v<Number>
std::string json(Number value) { return json((long long)value); }

inline std::string json(const std::string &value) {
    std::string text = "\"";
    for (unsigned char each : value) {
        char escape[8];
        snprintf(escape, sizeof escape, each < ' ' || each == '"' || each == '\\' ? "\\u%04x" : "%c", each);
        text += escape;
    }
    return text + '"';
}

inline std::string json(const char *value) { return json(std::string(value)); }

template <class T>
std::string json(const std::vector<T> &values) {
    std::string text;
    for (const T &each : values) text += (text.empty() ? "" : ",") + json(each);
    return '[' + text + ']';
}

encoded list(const auto &...values) { return {json(std::vector<encoded>{{json(values)}...})}; }

inline encoded hex(const void *start, size_t bytes) {
    std::string text(2 * bytes + 2, '"');
    for (size_t place = 0; place < bytes; place++) {
        unsigned char byte = ((const unsigned char *)start)[place];
        text[2 * place + 1] = "0123456789abcdef"[byte / 16];
        text[2 * place + 2] = "0123456789abcdef"[byte % 16];
    }
    return {text};
}

inline std::string demangled(const char *symbol) {
    const char *name = __cxa_demangle(symbol, nullptr, nullptr, nullptr);
    return name ? name : symbol;
}

inline std::string name_at(const void *address) {
    for (const tilesim_symbol *each = tilesim_symbols; each->address; each++)
        if (each->address == address) return demangled(each->name);
    return "";
}

// Some values, as the name of their type and their bytes. The bytes are null if the type isn't a number's.
template <class T>
encoded values(const T *first, size_t count) {
    if constexpr (__is_same(T, double)) return list("float64", hex(first, count * sizeof(T)));
    else if constexpr (std::is_enum_v<T>) return values((const std::underlying_type_t<T> *)first, count);
    else if constexpr (Element<T>) return list(element<T>::name, hex(first, count * sizeof(T)));
    else return list(demangled(typeid(T).name()), nullptr);
}

inline FILE *pipe_named(const char *variable, const char *mode) { return fdopen(atoi(getenv(variable)), mode); }

inline void send(const encoded &message) {
    static FILE *pipe = pipe_named("TILESIM_MESSAGES", "w");
    fprintf(pipe, "%s\n", message.text.c_str());
    fflush(pipe);
}

void tell(const char *name, here at, const auto &...arguments) { send(list(name, at.file, at.line, arguments...)); }

// An answer writes to the program's memory: each write is an address, a length and the bytes. Address 0 has the result.
inline long long answer() {
    static FILE *pipe = pipe_named("TILESIM_ANSWERS", "r");
    for (long long heading[2];;) {
        if (fread(heading, sizeof heading, 1, pipe) != 1) _Exit(1);
        if (!heading[0]) return heading[1];
        if (heading[1] && fread((void *)heading[0], heading[1], 1, pipe) != 1) _Exit(1);
    }
}

long long ask(const char *name, here at, const auto &...arguments) {
    fflush(stdout);
    tell(name, at, arguments...);
    return answer();
}

// Graphs, nodes, ports and connections are known by number, so a copy of one is the same one.
inline int numbered() {
    static int count = 0;
    return ++count;
}

// The program may use what tilesim doesn't model, and tilesim then lists it all.
inline void lacking(const char *what, here at) { tell("lacking", at, what); }

}  // namespace tilesim::host
