// One program holds every case, so that it is compiled once. The variable CASE picks one.
// A line that a diagnostic must point at ends with the name of its case.
#include <adf.h>

#include <csignal>
#include <fstream>
#include <numeric>

#include "kernels.h"

using namespace adf;

bool is(const std::string &name) { return name == getenv("CASE"); }

kernel placed(kernel made) {
    source(made) = "kernels.cc";
    runtime<ratio>(made) = 0.9;
    return made;
}

kernel tripler(unsigned size = N) {
    kernel triple = kernel::create(times<3>);
    dimensions(triple.in[0]) = {size};
    dimensions(triple.out[0]) = {size};
    return placed(triple);
}

struct Stage : graph {
    input_port in;
    output_port out;

    Stage() {
        kernel inner = tripler();
        connect(in, inner.in[0]);
        connect(inner.out[0], out);
    }
};

// `x` and `y` are PLIOs, and the file of `x` is the variable DATA.
struct Streamed : graph {
    input_plio x;
    output_plio y;
    input_port factor;
    inout_port first;

    void ports() {
        x = input_plio::create("x", plio_32_bits, getenv("DATA"));  // missing_file short_file
        y = output_plio::create("y", plio_32_bits, is("csv") ? "y.csv" : "data/y.txt");
    }

    kernel between(kernel only) {
        connect(x.out[0], only.in[0]);
        connect(only.out[0], y.in[0]);
        return only;
    }

    void with_parameters(bool is_async) {
        kernel k = between(placed(kernel::create(gain)));
        connect<parameter>(factor, is_async ? async(k.in[1]) : k.in[1]);
        connect<parameter>(k.inout[0], first);
    }

    void with_fifo(int depth) {
        kernel a = placed(kernel::create(twice)), b = placed(kernel::create(crossed));
        connect(x.out[0], a.in[0]);
        connect<stream> early(a.out[0], b.in[0]);
        fifo_depth(early) = depth;
        connect(a.out[1], b.in[1]);
        connect(b.out[0], y.in[0]);
    }

    shared_buffer<int32> through_memory_tile(kernel k) {
        auto matrix = shared_buffer<int32>::create({8, 4}, 1, 1);
        connect(x.out[0], matrix.in[0]);
        connect(matrix.out[0], k.in[0]);  // wrong_count outside
        connect(k.out[0], y.in[0]);
        return matrix;
    }

    void build();
    int drive();
};

// `main` moves the data of this one.
struct Hosted : graph {
    input_gmio x;
    output_gmio y;

    Hosted(bool is_used) {
        if (!is_used) return;
        x = input_gmio::create("gx", 64, 1000);
        y = output_gmio::create("gy", 64, 1000);
        kernel k = tripler();
        connect(x.out[0], k.in[0]);
        connect(k.out[0], y.in[0]);
    }

    void move(int32 *values) {
        if (!is("gmio_starved")) x.gm2aie_nb(values, N * sizeof(int32));
        y.aie2gm(values, N * sizeof(int32));  // gmio_starved
    }
};

struct External : graph {
    external_buffer<int32> x, y;

    External(bool is_used) {
        if (!is_used) return;
        x = external_buffer<int32>::create({4, 4}, 0, 1);
        y = external_buffer<int32>::create({N}, 1, 0);
        kernel k = tripler();
        connect(x.out[0], k.in[0]);
        connect(k.out[0], y.in[0]);
        read_access(x.out[0]) = tiling({.buffer_dimension = {4, 4}, .tiling_dimension = {1, 4}, .offset = {0, 0},
                                        .tile_traversal = {{.dimension = 0, .stride = 1, .wrap = 4}}});
    }

    void move(int32 *values) {
        x.setAddress(values);
        if (!is("no_address")) y.setAddress(values);
        x.gm2aie_nb(x.out[0]);
        y.aie2gm_nb(y.in[0]);  // no_address
        y.wait(y.in[0]);
    }
};

void Streamed::build() {
    ports();
    if (is("margin")) {
        between(placed(kernel::create(lagged)));
    } else if (is("window")) {
        kernel k = placed(kernel::create(old_lagged));
        connect<window<64, 32>>(x.out[0], k.in[0]);
        connect<window<64>>(k.out[0], y.in[0]);
    } else if (is("class")) {
        std::vector<int32> table(N);
        std::iota(table.begin(), table.end(), 100);
        between(placed(kernel::create_object<Offset>(1000, table)));
    } else if (is("subgraphs")) {
        Stage &one = *new Stage, &two = *new Stage;
        connect(x.out[0], one.in);
        connect(one.out, two.in);
        connect(two.out, y.in[0]);
    } else if (is("cascade")) {
        kernel a = placed(kernel::create(head)), b = placed(kernel::create(tail));
        connect<stream>(x.out[0], a.in[0]);
        connect<cascade>(a.out[0], b.in[0]);
        connect<stream>(b.out[0], y.in[0]);
    } else if (is("narrow_stream")) {
        kernel a = placed(kernel::create(narrow)), b = placed(kernel::create(widen));
        connect(x.out[0], a.in[0]);
        connect(a.out[0], b.in[0]);
        connect(b.out[0], y.in[0]);
    } else if (is("scratch")) {
        kernel a = placed(kernel::create(lender)), b = placed(kernel::create(borrower));
        connect(x.out[0], a.in[0]);
        connect(a.out[0], b.in[0]);
        connect(a.out[1], b.in[1]);
        connect(b.out[0], y.in[0]);
    } else if (is("never_acquired")) {
        connect(x.out[0], between(placed(kernel::create(borrower))).in[1]);  // never_acquired
    } else if (is("late_output")) {
        dimensions(between(placed(kernel::create(totalled))).out[0]) = {N};
    } else if (is("greedy")) {
        kernel k = placed(kernel::create(greedy));
        connect<window<16>>(x.out[0], async(k.in[0]));
        connect(k.out[0], y.in[0]);
    } else if (is("counted") || is("recounted")) {
        connect<parameter>(factor, async(between(placed(kernel::create(counted))).in[1]));
    } else if (is("fifo") || is("no_fifo")) {
        with_fifo(is("fifo") ? 256 : 0);
    } else if (is("asynchronous")) {
        kernel k = between(placed(kernel::create(weighted)));
        connect(input_plio::create("w", plio_32_bits, "").out[0], k.in[1]);
    } else if (is("synchronous_parameter") || is("too_few_updates")) {
        with_parameters(false);
    } else if (is("asynchronous_parameter") || is("race") || is("wrong_length")) {
        with_parameters(true);
    } else if (is("initial_value")) {
        with_parameters(true);
        initial_value(factor) = 6;
    } else if (is("tiling") || is("outside")) {
        auto matrix = through_memory_tile(tripler());
        read_access(matrix.out[0]) = tiling({  // outside
            .buffer_dimension = {8, is("outside") ? 5u : 4u}, .tiling_dimension = {1, 4}, .offset = {0, is("outside")},
            .tile_traversal = {{.dimension = 0, .stride = 1, .wrap = 8}}});
    } else if (is("repeated")) {
        repetition_count(between(tripler())) = 2;
    } else if (is("wrong_count")) {
        kernel k = tripler();
        repetition_count(through_memory_tile(k)) = 1;
        repetition_count(k) = 3;
    } else if (is("located") || is("shared_core")) {
        kernel a = tripler(), b = tripler();
        connect(x.out[0], a.in[0]);
        connect(a.out[0], b.in[0]);
        connect(b.out[0], y.in[0]);
        location<kernel>(a) = tile(7, 2);
        location<kernel>(b) = location<kernel>(a) + relative_offset(0, is("located"));
        location<buffer>(a.in[0]) = {bank(7, 2, 1), bank(7, 2, 3)};
        not_equal(location<buffer>(a.in[0]), location<buffer>(a.out[0]));
    } else if (is("off_the_array")) {
        location<kernel>(between(tripler())) = tile(70, 0);  // off_the_array
    } else if (is("ignored_location")) {
        location<stack>(between(tripler())) = bank(3, 3, 2);  // ignored_location
    } else if (is("single_buffer")) {
        kernel k = between(tripler());
        single_buffer(k.in[0]);
        single_buffer(k.out[0]);
    } else if (is("packets")) {
        auto split = pktsplit<2>::create();
        auto merge = pktmerge<2>::create();
        kernel ways[] = {tripler(), placed(kernel::create(lagged))};
        for (int n = 0; n < 2; n++) {
            connect(split.out[n], ways[n].in[0]);
            connect(ways[n].out[0], merge.in[n]);
        }
        connect<pktstream>(x.out[0], split.in[0]);
        connect<pktstream>(merge.out[0], y.in[0]);
    } else if (is("no_such_port")) {
        connect(x.out[0], between(tripler()).in[1]);  // no_such_port
    } else if (is("swapped")) {
        kernel k = tripler();
        connect(x.out[0], k.in[0]);
        connect(k.out[0], x.out[0]);  // swapped
    } else if (is("no_size")) {
        kernel k = placed(kernel::create(times<3>));
        dimensions(k.in[0]) = {N};
        connect(x.out[0], k.in[0]);
        connect(k.out[0], y.in[0]);  // no_size
    } else if (is("no_source")) {
        between(kernel::create(lagged));  // no_source
    } else if (is("unconnected")) {
        connect(x.out[0], placed(kernel::create(lagged)).in[0]);  // unconnected
    } else if (is("lacking")) {
        kernel k = between(tripler());
        enable_compression(k.in[0]);  // lacking
        connect(k.out[0], bypass::create(k).in[0]);  // lacking
        input_plio::create("z", plio_32_bits, "z.bin", 250, true, false);  // lacking
    } else {
        between(tripler());
    }
}

int Streamed::drive() {
    if (is("no_init")) run(1);  // no_init
    init();  // crash spin
    if (is("crash")) puts("last words"), fflush(stdout), raise(SIGSEGV);
    if (is("spin")) for (volatile bool spins = true; spins;) {}
    if (is("chatter")) for (;;) resume();
    if (is("no_run")) return 0;
    if (is("synchronous_parameter") || is("too_few_updates")) {
        run(4);
        for (int n = 1; n <= (is("too_few_updates") ? 3 : 4); n++) update(factor, n);
    } else if (is("asynchronous_parameter")) {
        for (int32 value : {5, 7}) {
            update(factor, value);
            run(2);
            wait();
            read(first, value);
            printf("first = %d\n", value);
        }
    } else if (is("counted") || is("recounted")) {
        run(4);
        update(factor, 8);
        wait();
        update(factor, is("counted") ? 8 : 4);  // recounted
    } else if (is("race")) {
        update(factor, 5);
        run(4);
        update(factor, 7);  // race
    } else if (is("wrong_length")) {
        const int32 values[2] = {};
        update(factor, values, 2);  // wrong_length
    } else if (is("profile")) {
        event::handle counter = event::start_profiling(y, event::io_stream_start_to_bytes_transferred_cycles, 4 * N * 4);
        run(4);
        wait();
        printf("cycles = %lld\n", event::read_profiling(counter));
    } else {
        run(is("endless") ? -1 : is("outside") ? 1 : 4);
    }
    is("timed") ? end(1000) : end();  // too_few_updates timed
    if (is("reads_its_output")) {
        std::ifstream file("aiesimulator_output/data/y.txt");
        int sum = 0;
        for (std::string line; std::getline(file, line);) sum += line[0] == 'T' ? 0 : std::stoi(line);
        std::ofstream("sum.txt") << sum;
    }
    return is("fails") ? 3 : 0;
}

bool is_external = is("external") || is("no_address"), is_hosted = is("gmio") || is("gmio_starved") || is_external;

struct Top : Streamed {
    Top() {
        if (!is_hosted) build();
    }
} top;
Hosted hosted(is("gmio") || is("gmio_starved") || is("two_graphs"));
External external(is_external);

// The second iteration's input is the first one's output.
int feed_back(auto &running) {
    int32 values[N];
    std::iota(values, values + N, 0);
    running.init();
    running.run(2);
    for (int n = 0; n < 2; n++) running.move(values);
    running.end();
    for (int32 value : values) cout << value << ' ';
    return 0;
}

int main() {
    if (is_external) return feed_back(external);
    if (is_hosted || is("two_graphs")) feed_back(hosted);
    return is_hosted ? 0 : top.drive();
}
