#include "core/trace/run.h"

#include <algorithm>
#include <functional>
#include <numeric>

namespace graphstep {

std::int64_t Tensor::element_count() const {
    return std::accumulate(sizes.begin(), sizes.end(), std::int64_t{1}, std::multiplies());
}

std::vector<TensorId> produced_tensors(const Run& run, const Op& op) {
    std::vector<TensorId> produced = tensor_ids(op.results);
    if (produced.empty() && op.finished) {
        for_each_tensor(op.arguments, [&](const TensorRef& tensor) {
            if (std::ranges::binary_search(op.writes, run.tensors[tensor.id].storage)) {
                produced.push_back(tensor.id);
            }
        });
    }
    return produced;
}

}  // namespace graphstep
