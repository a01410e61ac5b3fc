#pragma once

#include <ATen/core/Tensor.h>

namespace graphstep {

/// Visits a strided tensor in C order as views small enough to be converted inside the processor's cache.
template <typename Visit>
void for_each_piece(const at::Tensor& tensor, const Visit& visit) {
    constexpr std::int64_t piece_elements = 1 << 16;
    if (tensor.numel() <= piece_elements) {
        visit(tensor);
        return;
    }
    const std::int64_t rows = tensor.size(0);
    const std::int64_t rows_at_once = piece_elements / (tensor.numel() / rows);
    for (std::int64_t row = 0; row < rows; row += std::max<std::int64_t>(rows_at_once, 1)) {
        for_each_piece(rows_at_once == 0 ? tensor.select(0, row)
                                         : tensor.narrow(0, row, std::min(rows_at_once, rows - row)),
                       visit);
    }
}

}  // namespace graphstep
