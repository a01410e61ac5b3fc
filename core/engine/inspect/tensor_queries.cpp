#include "core/engine/inspect/tensor_queries.h"

#include <cmath>

#include "core/analysis/slice.h"
#include "core/base/error.h"
#include "core/engine/values/compare.h"
#include "core/engine/values/dispatch_state.h"
#include "core/engine/values/pieces.h"

namespace graphstep {
namespace {

constexpr std::int64_t most_cells = 1 << 16;

/// Mean and spread of finite values, added a piece at a time.
class Moments {
public:
    void add(std::span<const double> values, TensorStatistics& statistics) {
        std::int64_t count = 0;
        double sum = 0;
        for (const double value : values) {
            if (std::isfinite(value)) {
                ++count;
                sum += value;
                statistics.zeros += value == 0 ? 1 : 0;
                minimum_ = std::min(minimum_, value);
                maximum_ = std::max(maximum_, value);
            } else {
                ++(std::isnan(value) ? statistics.nans : statistics.infinities);
            }
        }
        if (count == 0) {
            return;
        }
        const double mean = sum / static_cast<double>(count);
        for (const double value : values) {
            squares_ += std::isfinite(value) ? (value - mean) * (value - mean) : 0;
        }
        const double shift = mean - mean_;
        const double share = static_cast<double>(count) / (count_ + static_cast<double>(count));
        squares_ += shift * shift * count_ * share;
        mean_ += shift * share;
        count_ += static_cast<double>(count);
    }

    void report(TensorStatistics& statistics) const {
        const auto if_any = [&](double value) { return count_ > 0 ? value : std::nan(""); };
        statistics.minimum = if_any(minimum_);
        statistics.maximum = if_any(maximum_);
        statistics.mean = if_any(mean_);
        statistics.deviation = if_any(std::sqrt(squares_ / count_));
    }

private:
    double count_ = 0;
    double mean_ = 0;
    double squares_ = 0;
    double minimum_ = std::numeric_limits<double>::infinity();
    double maximum_ = -std::numeric_limits<double>::infinity();
};

template <typename Stored>
void append_texts(const at::Tensor& row, std::vector<std::string>& texts) {
    const at::Tensor converted =
        row.to(c10::CppTypeToScalarType<Stored>::value).resolve_conj().resolve_neg().contiguous();
    for (const Stored& value :
         std::span(static_cast<const Stored*>(converted.const_data_ptr()), converted.numel())) {
        if constexpr (c10::is_complex<Stored>::value) {
            texts.push_back(fmt::format("{}{:+}j", value.real(), value.imag()));
        } else if constexpr (std::is_same_v<Stored, bool>) {
            texts.emplace_back(value ? "True" : "False");
        } else {
            texts.push_back(std::isnan(static_cast<double>(value)) ? "nan" : fmt::format("{}", value));
        }
    }
}

void append_row(const at::Tensor& row, std::vector<std::string>& texts) {
    switch (row.scalar_type()) {
        case c10::kBool:
            return append_texts<bool>(row, texts);
        case c10::kDouble:
            return append_texts<double>(row, texts);
        case c10::kComplexDouble:
            return append_texts<c10::complex<double>>(row, texts);
        case c10::kUInt64:
            return append_texts<std::uint64_t>(row, texts);
        default:
            return row.is_complex()          ? append_texts<c10::complex<float>>(row, texts)
                   : row.is_floating_point() ? append_texts<float>(row, texts)
                                             : append_texts<std::int64_t>(row, texts);
    }
}

}  // namespace

at::Tensor select_values(const Replayer& replayer, const TensorQuery& query) {
    if (query.tensor < 0 || query.tensor >= std::ssize(replayer.plan().run().tensors) ||
        !replayer.has_value(query.tensor)) {
        throw InputError("the tensor has no value at this point of the replay");
    }
    const DirectDispatch direct;
    at::Tensor values = strided(replayer.value(query.tensor));
    const std::vector<AxisSlice> slice = parse_slice(query.slice, values.sizes());
    std::vector<std::int64_t> reversed;
    std::int64_t axis = 0;
    for (const auto& [start, count, step, dropped] : slice) {
        if (dropped) {
            values = values.select(axis, start);
            continue;
        }
        const std::int64_t last = start + (count - 1) * step;
        values = count == 0
                     ? values.narrow(axis, 0, 0)
                     : values.slice(axis, std::min(start, last), std::max(start, last) + 1, std::abs(step));
        if (step < 0) {
            reversed.push_back(axis);
        }
        ++axis;
    }
    return reversed.empty() ? values : values.flip(reversed);
}

TensorStatistics statistics_of(const at::Tensor& values) {
    const DirectDispatch direct;
    TensorStatistics statistics{values.sizes().vec()};
    Moments moments;
    for_each_piece(values, [&](const at::Tensor& piece) {
        const at::Tensor wide = widened(piece);
        const at::Tensor reals = (wide.is_complex() ? wide.abs() : wide.resolve_neg()).contiguous();
        moments.add(std::span(reals.const_data_ptr<double>(), reals.numel()), statistics);
    });
    moments.report(statistics);
    return statistics;
}

Cells cells_of(const at::Tensor& values, CellWindow window) {
    const DirectDispatch direct;
    const at::Tensor table = values.dim() == 0 ? values.unsqueeze(0) : values;
    const std::int64_t columns = table.size(-1);
    const std::int64_t rows = columns == 0 ? 0 : table.numel() / columns;
    window.first_row = std::clamp<std::int64_t>(window.first_row, 0, rows);
    window.first_column = std::clamp<std::int64_t>(window.first_column, 0, columns);
    window.rows = std::clamp<std::int64_t>(window.rows, 0, std::min(rows - window.first_row, most_cells));
    window.columns = std::clamp<std::int64_t>(
        window.columns, 0,
        std::min(columns - window.first_column, most_cells / std::max<std::int64_t>(window.rows, 1)));
    Cells cells{window};
    for (std::int64_t row = window.first_row; row < window.first_row + window.rows; ++row) {
        at::Tensor line = table;
        for (std::int64_t axis = table.dim() - 2, rest = row; axis >= 0; rest /= table.size(axis--)) {
            line = line.select(axis, rest % table.size(axis));
        }
        append_row(line.narrow(0, window.first_column, window.columns), cells.texts);
    }
    return cells;
}

}  // namespace graphstep
