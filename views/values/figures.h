#pragma once

#include <QString>

#include <array>

#include "core/protocol/tensor_messages.h"

namespace graphstep {

inline constexpr std::array figure_names{"min", "max", "mean", "std", "NaN", "Inf", "zero"};
inline constexpr int nan_figure = 4;

/// In the order of `figure_names`. A figure that does not exist is a dash.
inline std::array<QString, figure_names.size()> figure_texts(const TensorStatistics& statistics) {
    const auto real = [](double value, int digits) {
        return std::isnan(value) ? QString("–") : QString::number(value, 'g', digits);
    };
    const int digits = statistics.whole ? 7 : 4;
    return {real(statistics.minimum, digits), real(statistics.maximum, digits),
            real(statistics.mean, 4),         real(statistics.deviation, 4),
            QString::number(statistics.nans), QString::number(statistics.infinities),
            QString::number(statistics.zeros)};
}

}  // namespace graphstep
