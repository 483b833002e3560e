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

}  // namespace aie
