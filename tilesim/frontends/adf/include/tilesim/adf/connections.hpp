// Ports, and the connections between them.
#pragma once

namespace tilesim::host {

// A node's port has a side and an index. A graph's own port has neither: it only joins two connections.
struct any_port {
    int number = numbered();
    const char *side = "";
    int index = 0;
};

inline std::string json(const any_port &port) { return list(port.number, port.side, port.index).text; }

// The ports on one side of a node. Number 0 is a node that was never created.
template <class Port>
struct ports {
    const char *side;
    int number = 0;

    Port &operator[](int index) const { return *new Port{{number, side, index}}; }
};

}  // namespace tilesim::host

namespace adf {

using std::vector, tilesim::host::here;

using input = direction::in;
using output = direction::out;
using inout = direction::inout;

enum return_code { ok, user_error, aie_driver_error, xrt_error, internal_error, unsupported };

template <class Direction>
struct port : tilesim::host::any_port {};

using input_port = port<input>;
using output_port = port<output>;
using inout_port = port<inout>;

// Kernels, buffers, PLIOs and the like.
struct node {
    int number = 0;
    tilesim::host::ports<input_port> in{"in"};
    tilesim::host::ports<output_port> out{"out"};

    void declare(const char *kind, here at, const auto &...arguments) {
        number = in.number = out.number = tilesim::host::numbered();
        tilesim::host::tell(kind, at, number, arguments...);
    }
};

// A connection may state its kind at each end. Only a window says more than the kernel's parameter does.
template <unsigned Bytes, unsigned Margin = 0>
struct window {};
struct stream {};
struct cascade {};
struct pktstream {};

// A global array is in memory already, as the data of the kernel that names it.
struct parameter {
    static parameter array(const auto &) { return {}; }
};

}  // namespace adf

namespace tilesim::host {

template <unsigned Bytes, unsigned Margin>
encoded window_of(adf::window<Bytes, Margin> *) { return list(Bytes, Margin); }
inline encoded window_of(void *) { return {"null"}; }

struct connection {
    int number = numbered();
};

}  // namespace tilesim::host

namespace adf {

template <class Sender = void, class Receiver = Sender>
struct connect : tilesim::host::connection {
    connect(const tilesim::host::any_port &from, const tilesim::host::any_port &to, here at = {}) {
        using tilesim::host::window_of;
        tilesim::host::tell("connect", at, number, from, to, window_of((Sender *)0), window_of((Receiver *)0));
    }
    connect(const parameter &, const node &) {}
};

template <class Direction>
const port<Direction> &async(const port<Direction> &which, here at = {}) {
    tilesim::host::tell("constraint", at, "async", which, true);
    return which;
}

template <class Direction>
const port<Direction> &sync(const port<Direction> &which, here at = {}) {
    tilesim::host::tell("constraint", at, "async", which, false);
    return which;
}

template <unsigned Ways>
struct pktsplit : node {
    static pktsplit create(here at = {}) {
        pktsplit made;
        made.declare("packet_switch", at, "split", Ways);
        return made;
    }
};

template <unsigned Ways>
struct pktmerge : node {
    static pktmerge create(here at = {}) {
        pktmerge made;
        made.declare("packet_switch", at, "merge", Ways);
        return made;
    }
};

}  // namespace adf
