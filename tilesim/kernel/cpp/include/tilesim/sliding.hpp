// The sliding multiplies of filters: lane l adds coeff[c + p * CoeffStep] * data[d + l * DataStepY + p * DataStepX]
// for each point p. Both vectors wrap round.
#pragma once

namespace aie {

template <unsigned Lanes, unsigned Points, int CoeffStep, int DataStepX, int DataStepY, class CoeffType, class DataType,
          class Tag = accauto>
struct sliding_mul_ops {
    using coeff_type = CoeffType;
    using data_type = DataType;
    using accum_type = accum<tilesim::tag_for<Tag, CoeffType, DataType>, Lanes>;
    static constexpr unsigned lanes = Lanes, points = Points;

    template <class Acc, class Coeff, class Data>
    static auto mac(const Acc &acc, const Coeff &coeff, unsigned coeff_start, const Data &data, unsigned data_start) {
        using namespace tilesim;
        return compute<unmarked_t<Acc>>("sliding_multiply", unmarked(acc), sign_of<Acc>, unmarked(coeff), unmarked(data),
                                        is_conjugated<Coeff>, is_conjugated<Data>, coeff_start, data_start, Points,
                                        CoeffStep, DataStepX, DataStepY);
    }

    static accum_type mul(const auto &coeff, unsigned coeff_start, const auto &data, unsigned data_start) {
        return mac(accum_type(), coeff, coeff_start, data, data_start);
    }

    static accum_type negmul(const auto &coeff, unsigned coeff_start, const auto &data, unsigned data_start) {
        return mac(op_sub(accum_type()), coeff, coeff_start, data, data_start);
    }
};

template <unsigned Lanes, unsigned Points, int CoeffStep, int DataStepX, class Coeff, class Data, class Tag = accauto>
using sliding_mul_x_ops = sliding_mul_ops<Lanes, Points, CoeffStep, DataStepX, 1, Coeff, Data, Tag>;
template <unsigned Lanes, unsigned Points, int CoeffStep, int DataStepY, class Coeff, class Data, class Tag = accauto>
using sliding_mul_y_ops = sliding_mul_ops<Lanes, Points, CoeffStep, 1, DataStepY, Coeff, Data, Tag>;
template <unsigned Lanes, unsigned Points, int CoeffStep, int DataStep, class Coeff, class Data, class Tag = accauto>
using sliding_mul_xy_ops = sliding_mul_ops<Lanes, Points, CoeffStep, DataStep, DataStep, Coeff, Data, Tag>;

template <unsigned Lanes, unsigned Points, int CoeffStep = 1, int DataStepX = 1, int DataStepY = DataStepX,
          class Tag = accauto, class Coeff, class Data>
auto sliding_mul(const Coeff &coeff, unsigned coeff_start, const Data &data, unsigned data_start) {
    using Ops = sliding_mul_ops<Lanes, Points, CoeffStep, DataStepX, DataStepY, tilesim::element_of<Coeff>,
                                tilesim::element_of<Data>, Tag>;
    return Ops::mul(coeff, coeff_start, data, data_start);
}

template <unsigned Lanes, unsigned Points, int CoeffStep = 1, int DataStepX = 1, int DataStepY = DataStepX, class Coeff,
          class Data>
auto sliding_mac(const auto &acc, const Coeff &coeff, unsigned coeff_start, const Data &data, unsigned data_start) {
    using Ops = sliding_mul_ops<Lanes, Points, CoeffStep, DataStepX, DataStepY, tilesim::element_of<Coeff>,
                                tilesim::element_of<Data>>;
    return Ops::mac(acc, coeff, coeff_start, data, data_start);
}

#if __AIE_ARCH__ != 10

// The same for several channels at once, whose lanes lie side by side. A start counts whole groups of channels.
template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep, int DataStepX, int DataStepY, class CoeffType,
          class DataType, class Tag = accauto>
struct sliding_mul_ch_ops {
    using accum_type = accum<tilesim::tag_for<Tag, CoeffType, DataType>, Outputs * Channels>;

    template <class Acc>
    static auto mac(const Acc &acc, const Vector auto &coeff, unsigned coeff_start, const Vector auto &data, unsigned data_start) {
        using namespace tilesim;
        if (DataStepX != 1 || DataStepY != 1) lacking("`aie::sliding_mul_ch` with a step through its data");
        return compute<unmarked_t<Acc>>("channel_multiply", unmarked(acc), sign_of<Acc>, coeff, data, coeff_start * Channels,
                                        data_start * Channels, Channels, Points, CoeffStep);
    }

    static accum_type mul(const auto &...operands) { return mac(accum_type(), operands...); }
    static accum_type negmul(const auto &...operands) { return mac(op_sub(accum_type()), operands...); }
};

#define TILESIM_SLIDING \
    template <unsigned Outputs, unsigned Channels, unsigned Points, int CoeffStep = 1, int DataStepX = 1, \
              int DataStepY = DataStepX, class Tag = accauto, Vector Coeff, Vector Data, \
              class Ops = sliding_mul_ch_ops<Outputs, Channels, Points, CoeffStep, DataStepX, DataStepY, \
                                             typename Coeff::value_type, typename Data::value_type, Tag>>
TILESIM_SLIDING auto sliding_mul_ch(const Coeff &coeff, unsigned coeff_start, const Data &data, unsigned data_start) {
    return Ops::mul(coeff, coeff_start, data, data_start);
}
TILESIM_SLIDING auto sliding_mac_ch(const auto &acc, const Coeff &coeff, unsigned coeff_start, const Data &data, unsigned data_start) {
    return Ops::mac(acc, coeff, coeff_start, data, data_start);
}
#undef TILESIM_SLIDING

#else

// AIE1 adds two samples before it multiplies, so a symmetric filter takes half the products. An antisymmetric one
// subtracts the later sample. Each function takes, after the coefficients and their start, one of
// (data, start), (data, left start, right start) and (left data, left start, right data, right start).
template <unsigned Lanes, unsigned Points, int CoeffStep, int DataStepX, int DataStepY, class CoeffType, class DataType,
          class Tag = accauto>
struct sliding_mul_sym_ops {
    using accum_type = accum<tilesim::tag_for<Tag, CoeffType, DataType>, Lanes>;

    static auto mac_sym(const auto &...operands) { return mirrored(1, operands...); }
    static auto mac_antisym(const auto &...operands) { return mirrored(-1, operands...); }
    static auto mul_sym(const auto &...operands) { return mac_sym(accum_type(), operands...); }
    static auto mul_antisym(const auto &...operands) { return mac_antisym(accum_type(), operands...); }

private:
    template <class Acc>
    static auto mirrored(int mirror, const Acc &acc, const Vector auto &coeff, unsigned coeff_start, const Vector auto &left,
                         unsigned left_start, const Vector auto &right, unsigned right_start) {
        using namespace tilesim;
        return compute<unmarked_t<Acc>>("symmetric_multiply", unmarked(acc), sign_of<Acc>, coeff, left, right, coeff_start,
                                        left_start, right_start, mirror, Points, CoeffStep, DataStepX, DataStepY);
    }

    static auto mirrored(int mirror, const auto &acc, const auto &coeff, unsigned coeff_start, const auto &data,
                         unsigned left_start, unsigned right_start) {
        return mirrored(mirror, acc, coeff, coeff_start, data, left_start, data, right_start);
    }

    static auto mirrored(int mirror, const auto &acc, const auto &coeff, unsigned coeff_start, const auto &data, unsigned start) {
        return mirrored(mirror, acc, coeff, coeff_start, data, start, start + (Points - 1) * DataStepX);
    }
};

template <unsigned Lanes, unsigned Points, int CoeffStep, int DataStepX, class Coeff, class Data, class Tag = accauto>
using sliding_mul_sym_x_ops = sliding_mul_sym_ops<Lanes, Points, CoeffStep, DataStepX, 1, Coeff, Data, Tag>;
template <unsigned Lanes, unsigned Points, int CoeffStep, int DataStepY, class Coeff, class Data, class Tag = accauto>
using sliding_mul_sym_y_ops = sliding_mul_sym_ops<Lanes, Points, CoeffStep, 1, DataStepY, Coeff, Data, Tag>;
template <unsigned Lanes, unsigned Points, int CoeffStep, int DataStep, class Coeff, class Data, class Tag = accauto>
using sliding_mul_sym_xy_ops = sliding_mul_sym_ops<Lanes, Points, CoeffStep, DataStep, DataStep, Coeff, Data, Tag>;

#define TILESIM_SLIDING \
    template <unsigned Lanes, unsigned Points, int CoeffStep = 1, int DataStepX = 1, int DataStepY = DataStepX, \
              class Tag = accauto, Vector Coeff, Vector Data, \
              class Ops = sliding_mul_sym_ops<Lanes, Points, CoeffStep, DataStepX, DataStepY, typename Coeff::value_type, \
                                              typename Data::value_type, Tag>>
#define TILESIM_SYMMETRIC(kind) \
    TILESIM_SLIDING auto sliding_mul_##kind(const Coeff &coeff, unsigned start, const Data &data, const auto &...rest) { \
        return Ops::mul_##kind(coeff, start, data, rest...); \
    } \
    TILESIM_SLIDING auto sliding_mac_##kind(const auto &acc, const Coeff &coeff, unsigned start, const Data &data, \
                                            const auto &...rest) { \
        return Ops::mac_##kind(acc, coeff, start, data, rest...); \
    }
TILESIM_SYMMETRIC(sym)
TILESIM_SYMMETRIC(antisym)
#undef TILESIM_SYMMETRIC
#undef TILESIM_SLIDING

#endif

}  // namespace aie
