// A graph may name these parts of ADF, which tilesim doesn't model. It then lists each use.
#pragma once

namespace tilesim::host {

struct unused_constraint {
    void operator=(const auto &) const {}
};

template <class Node>
Node lacking_node(const char *what, here at) {
    Node made;
    made.declare("lacking_node", at, what);
    return made;
}

}  // namespace tilesim::host

namespace adf {

#define TILESIM_LACKING(name) \
    tilesim::host::unused_constraint name(const auto &, here at = {}) { \
        tilesim::host::lacking("`" #name "`", at); \
        return {}; \
    }
TILESIM_LACKING(enable_compression) TILESIM_LACKING(disable_dma_autostart) TILESIM_LACKING(dma_mode)
TILESIM_LACKING(storage_size) TILESIM_LACKING(pl_frequency)
#undef TILESIM_LACKING

template <class Direction>
const port<Direction> &negate(const port<Direction> &which, here at = {}) {
    tilesim::host::lacking("`negate`", at);
    return which;
}

inline access_pattern buffer_descriptor(uint32_t, uint32_t, const std::vector<uint32_t> &, const std::vector<uint32_t> &,
                                        here at = {}) {
    tilesim::host::lacking("`buffer_descriptor`; use `tiling`", at);
    return {};
}

struct bypass : node {
    input_port bp;

    static bypass create(const kernel &, here at = {}) { return tilesim::host::lacking_node<bypass>("`bypass`", at); }
};

template <int Ways>
struct pktorderedmerge : node {
    static pktorderedmerge create(here at = {}) {
        return tilesim::host::lacking_node<pktorderedmerge>("`pktorderedmerge`", at);
    }
};

struct pktcontrol : node {
    static pktcontrol create(bool = false, here at = {}) { return tilesim::host::lacking_node<pktcontrol>("`pktcontrol`", at); }
};

}  // namespace adf
