#include "core/engine/inspect/tensor_queries.h"

#include <ATen/Parallel.h>

#include <array>
#include <cmath>
#include <future>
#include <numeric>

#include "core/base/error.h"
#include "core/engine/inspect/device_figures.h"

namespace graphstep {
namespace {

constexpr std::int64_t most_pixels_a_side = 1 << 13;
constexpr std::int64_t histogram_bins = 64;
/// Small enough to stay in the processor's first cache.
constexpr std::int64_t piece_elements = 2048;
/// A read this long is done before anyone could want progress shown.
constexpr std::int64_t elements_between_reports = 1 << 23;

/// Reads stretches of values a piece at a time, and reports progress when there are many.
class PieceReader {
public:
    PieceReader(const Values& values, std::int64_t total, const ReportProgress& progress)
        : values_(values), total_(total), progress_(progress) {}

    /// `visit` gets each piece, which it may change, and how far into the stretch that begins.
    template <typename Visit>
    void read(std::int64_t first, std::int64_t count, const Visit& visit) {
        for (std::int64_t done = 0; done < count; done += piece_elements) {
            const std::span<double> piece(buffer_.data(), std::min(piece_elements, count - done));
            values_.read(first + done, piece);
            visit(piece, done);
            read_ += std::ssize(piece);
            if (read_ - reported_ > elements_between_reports) {
                reported_ = read_;
                progress_("Reading values", static_cast<double>(read_) / static_cast<double>(total_));
            }
        }
    }

private:
    const Values& values_;
    std::int64_t total_;
    const ReportProgress& progress_;
    std::array<double, piece_elements> buffer_{};
    std::int64_t read_ = 0;
    std::int64_t reported_ = 0;
};

/// `visit` gets each block of values that lie on a GPU, and where it begins.
template <typename Visit>
void for_each_block(const Values& values, const ReportProgress& progress, const Visit& visit) {
    for (std::int64_t first = 0; first < values.count();) {
        if (first > elements_between_reports) {
            progress("Reading values", static_cast<double>(first) / static_cast<double>(values.count()));
        }
        const at::Tensor block = values.block(first);
        visit(block, first);
        first += block.numel();
    }
}

/// Orders values by how much they deserve a look: NaN, infinity, then magnitude.
bool is_worse(double value, double than) {
    return !std::isnan(than) && (std::isnan(value) || std::abs(value) > std::abs(than));
}

/// Applies `combine` to a running value and each element, in several lanes, which the compiler vectorizes.
template <typename Combine>
std::array<double, 8> in_lanes(std::span<const double> piece, double start, const Combine& combine) {
    std::array<double, 8> lanes{};
    lanes.fill(start);
    for (; piece.size() >= lanes.size(); piece = piece.subspan(lanes.size())) {
#pragma GCC unroll 8
        for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
            lanes[lane] = combine(lanes[lane], piece[lane]);
        }
    }
    for (const double value : piece) {
        lanes.front() = combine(lanes.front(), value);
    }
    return lanes;
}

template <typename Term>
double sum_over(std::span<const double> piece, const Term& term) {
    const std::array sums = in_lanes(piece, 0, [&](double sum, double value) { return sum + term(value); });
    return std::reduce(sums.begin(), sums.end());
}

class Figures {
public:
    void add(std::span<double> piece, std::int64_t first) {
        // A finite sum has only finite terms, which spares nearly every piece the tests one by one.
        double sum = sum_over(piece, std::identity());
        if (!std::isfinite(sum)) {
            note_worst(piece, first);
            figures_.nans += std::ranges::count_if(piece, [](double value) { return std::isnan(value); });
            figures_.infinities +=
                std::ranges::count_if(piece, [](double value) { return std::isinf(value); });
            piece = piece.first(piece.size() - std::ranges::remove_if(piece, [](double value) {
                                                   return !std::isfinite(value);
                                               }).size());
            sum = sum_over(piece, std::identity());
        }
        if (piece.empty()) {
            return;
        }
        const double low = std::ranges::min(in_lanes(
            piece, piece.front(), [](double least, double value) { return least < value ? least : value; }));
        const double high = std::ranges::max(in_lanes(
            piece, piece.front(), [](double most, double value) { return most > value ? most : value; }));
        if (figures_.worst < 0 || is_worse(low, worst_) || is_worse(high, worst_)) {
            note_worst(piece, first);
        }
        if (low <= 0 && high >= 0) {
            figures_.zeros += static_cast<std::int64_t>(
                sum_over(piece, [](double value) { return value == 0 ? 1.0 : 0.0; }));
        }
        const double mean = sum / static_cast<double>(piece.size());
        add_finite(
            {.finite = std::ssize(piece),
             .minimum = low,
             .maximum = high,
             .mean = mean,
             .squares = sum_over(piece, [&](double value) { return (value - mean) * (value - mean); })});
    }

    void add_block(const at::Tensor& values, std::int64_t first) {
        const BlockFigures block = figures_on_device(values);
        note_worst({&block.worst_value, 1}, first + block.worst);
        figures_.nans += block.nans;
        figures_.infinities += block.infinities;
        figures_.zeros += block.zeros;
        if (block.finite > 0) {
            add_finite(block);
        }
    }

    /// `later` are those of the values that follow these.
    void append(const Figures& later) {
        const TensorStatistics& part = later.figures_;
        note_worst({&later.worst_, 1}, part.worst);
        figures_.nans += part.nans;
        figures_.infinities += part.infinities;
        figures_.zeros += part.zeros;
        if (later.count_ > 0) {
            add_finite({.finite = static_cast<std::int64_t>(later.count_),
                        .minimum = part.minimum,
                        .maximum = part.maximum,
                        .mean = part.mean,
                        .squares = later.squares_});
        }
    }

    TensorStatistics finish() && {
        figures_.deviation = std::sqrt(squares_ / count_);
        if (count_ == 0) {
            figures_.minimum = figures_.maximum = figures_.mean = std::nan("");
        }
        return std::move(figures_);
    }

private:
    void note_worst(std::span<const double> piece, std::int64_t first) {
        for (std::int64_t index = 0; index < std::ssize(piece); ++index) {
            if (figures_.worst < 0 || is_worse(piece[index], worst_)) {
                figures_.worst = first + index;
                worst_ = piece[index];
            }
        }
    }

    void add_finite(const BlockFigures& part) {
        const auto count = static_cast<double>(part.finite);
        const double shift = part.mean - figures_.mean;
        const double share = count / (count_ + count);
        figures_.minimum = count_ == 0 ? part.minimum : std::min(figures_.minimum, part.minimum);
        figures_.maximum = count_ == 0 ? part.maximum : std::max(figures_.maximum, part.maximum);
        squares_ += part.squares + count_ * share * shift * shift;
        figures_.mean += shift * share;
        count_ += count;
    }

    TensorStatistics figures_;
    double worst_ = 0;
    double count_ = 0;
    double squares_ = 0;
};

/// Threads share the work in parts of a fixed size, so the result does not depend on their number.
Figures figures_on_host(const Values& values, const ReportProgress& progress) {
    constexpr std::int64_t part_elements = 1 << 18;
    const ReportProgress quiet = [](auto&&...) {};
    Figures whole;
    for (std::int64_t first = 0; first < values.count(); first += elements_between_reports) {
        if (first > 0) {
            progress("Reading values", static_cast<double>(first) / static_cast<double>(values.count()));
        }
        const std::int64_t end = std::min(first + elements_between_reports, values.count());
        std::vector<Figures> parts((end - first + part_elements - 1) / part_elements);
        const std::int64_t threads = std::min<std::int64_t>(at::get_num_threads(), std::ssize(parts));
        const auto read_parts = [&](std::int64_t thread) {
            for (std::int64_t part = thread; part < std::ssize(parts); part += threads) {
                const std::int64_t start = first + part * part_elements;
                PieceReader(values, values.count(), quiet)
                    .read(start, std::min(part_elements, end - start),
                          [&](std::span<double> piece, std::int64_t done) {
                              parts[part].add(piece, start + done);
                          });
            }
        };
        std::vector<std::future<void>> others;
        for (std::int64_t thread = 1; thread < threads; ++thread) {
            others.push_back(std::async(std::launch::async, read_parts, thread));
        }
        read_parts(0);
        std::ranges::for_each(others, &std::future<void>::get);
        std::ranges::for_each(parts, std::bind_front(&Figures::append, &whole));
    }
    return whole;
}

std::int8_t level_of(double value, double range) {
    if (!std::isfinite(value)) {
        return std::isnan(value) ? PictureSpec::nan : PictureSpec::infinity;
    }
    const double share = std::abs(value) < range ? std::abs(value) / range : 1;
    const double level = std::max(std::round(share * static_cast<double>(PictureSpec::full)), 1.0);
    return static_cast<std::int8_t>(value == 0 ? 0 : std::copysign(level, value));
}

}  // namespace

TensorStatistics statistics_of(const Values& values, const ReportProgress& progress) {
    Figures figures;
    if (values.on_gpu()) {
        for_each_block(values, progress, std::bind_front(&Figures::add_block, &figures));
    } else {
        figures = figures_on_host(values, progress);
    }
    TensorStatistics statistics = std::move(figures).finish();
    statistics.sizes = values.sizes();
    statistics.whole = values.whole();
    statistics.worst_text = statistics.worst < 0 ? "" : values.text(statistics.worst);
    return statistics;
}

Histogram histogram_of(const Values& values, const ReportProgress& progress) {
    const TensorStatistics figures = statistics_of(values, progress);
    if (std::isnan(figures.minimum)) {
        return {};
    }
    Histogram histogram{figures.minimum, figures.maximum};
    std::int64_t bins = figures.minimum == figures.maximum
                            ? 1
                            : std::clamp<std::int64_t>(values.count() / 4, 8, histogram_bins);
    if (figures.whole) {
        const double numbers = figures.maximum - figures.minimum + 1;
        const double width = std::ceil(numbers / histogram_bins);
        bins = static_cast<std::int64_t>(std::ceil(numbers / width));
        histogram.high = histogram.low + static_cast<double>(bins) * width;
    }
    histogram.counts.resize(bins);
    // In halves, since the whole width of a float64 tensor can overflow.
    const double half_width = (histogram.high / 2 - histogram.low / 2) / static_cast<double>(bins);
    if (values.on_gpu()) {
        for_each_block(values, progress, [&](const at::Tensor& block, std::int64_t /*first*/) {
            count_on_device(block, histogram.low, half_width, histogram.counts);
        });
        return histogram;
    }
    PieceReader(values, values.count(), progress)
        .read(0, values.count(), [&](std::span<const double> piece, std::int64_t /*first*/) {
            for (const double value : piece) {
                if (std::isfinite(value)) {
                    const double bin = half_width > 0 ? (value / 2 - histogram.low / 2) / half_width : 0;
                    ++histogram.counts[std::min(static_cast<std::int64_t>(bin), bins - 1)];
                }
            }
        });
    return histogram;
}

Cells cells_of(const Values& values, CellWindow window) {
    const TensorGridLayout table(TensorGridLayout::Kind::table, values.sizes());
    window.first_row = std::clamp<std::int64_t>(window.first_row, 0, table.rows());
    window.first_column = std::clamp<std::int64_t>(window.first_column, 0, table.columns());
    window.rows =
        std::clamp<std::int64_t>(window.rows, 0, std::min(table.rows() - window.first_row, most_cells));
    window.columns = std::clamp<std::int64_t>(
        window.columns, 0,
        std::min(table.columns() - window.first_column, most_cells / std::max<std::int64_t>(window.rows, 1)));
    Cells cells{window};
    for (std::int64_t row = window.first_row; row < window.first_row + window.rows; ++row) {
        for (std::int64_t column = 0; column < window.columns; ++column) {
            cells.texts.push_back(values.text(row * table.columns() + window.first_column + column));
        }
    }
    return cells;
}

std::string picture_of(const Values& values, const PictureSpec& request, const ReportProgress& progress) {
    if (request.channels == 3) {
        std::string levels;
        PictureSpec one = request;
        one.channels = 1;
        one.plane = std::clamp<std::int64_t>(one.plane, 0, values.count());
        for (int channel = 0; channel < request.channels; ++channel, ++one.plane) {
            levels += picture_of(values, one, progress);
        }
        return levels;
    }
    const TensorGridLayout grid(request.kind, values.sizes(), request.plane);
    const CellWindow& window = request.window;
    const std::int64_t step = request.column_step;
    const std::int64_t row_step = request.row_step;
    const auto fits = [](std::int64_t first, std::int64_t count, std::int64_t stride, std::int64_t cells) {
        return stride >= 1 && stride <= cells && first >= 0 && first <= cells / stride && count >= 0 &&
               count <= most_pixels_a_side;
    };
    if (!fits(window.first_row, window.rows, row_step, grid.rows()) ||
        !fits(window.first_column, window.columns, step, grid.columns())) {
        throw InputError("the picture lies outside the tensor, or is too large");
    }
    const std::int64_t left = window.first_column * step;
    const std::int64_t width = std::min(window.columns * step, grid.columns() - left);
    PieceReader reader(values, std::min(window.rows * row_step, grid.rows()) * width, progress);
    std::string levels;
    for (std::int64_t line = window.first_row; line < window.first_row + window.rows; ++line) {
        std::vector<std::optional<double>> pixels(window.columns);
        for (std::int64_t row = line * row_step; row < std::min((line + 1) * row_step, grid.rows()); ++row) {
            for (std::int64_t column = 0, length = 0; column < width; column += length) {
                const TensorGridLayout::Stretch stretch = grid.stretch_at({row, left + column});
                length = std::min(stretch.length, width - column);
                reader.read(stretch.first.value_or(0), stretch.first ? length : 0,
                            [&](std::span<const double> piece, std::int64_t done) {
                                auto pixel = pixels.begin() + (column + done) / step;
                                for (std::int64_t used = (column + done) % step; const double value : piece) {
                                    if (!*pixel || is_worse(value - request.offset, **pixel)) {
                                        *pixel = value - request.offset;
                                    }
                                    if (++used == step) {
                                        used = 0;
                                        ++pixel;
                                    }
                                }
                            });
            }
        }
        for (const std::optional<double>& pixel : pixels) {
            levels +=
                static_cast<char>(pixel ? level_of(*pixel, request.range) : std::int8_t{PictureSpec::gap});
        }
    }
    return levels;
}

}  // namespace graphstep
