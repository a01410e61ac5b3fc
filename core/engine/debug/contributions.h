#pragma once

#include "core/engine/record/operator_table.h"
#include "core/engine/replay/replayer.h"
#include "core/engine/values/progress.h"
#include "core/protocol/provenance_messages.h"

namespace graphstep {

/// One element of a tensor that an op writes, and what it gets.
struct WrittenElement {
    TensorId tensor = no_id;
    std::vector<std::int64_t> index;
    double value = 0;
};

struct WeighedContribution {
    Contribution contribution;
    double value = 0;
};

/// An element as a real number. A complex one gives its magnitude.
double number_at(const Replayer& replayer, const Tensor& element);
std::string text_at(const Replayer& replayer, const Tensor& element);

/// For each operand of the op that `before` is about to run, the element that counts most for `written`, with
/// the one to follow first. That is one that has the same value, else a NaN, else an infinity, else the
/// largest, and a weight only if it is the worst. `is_weight` is by storage.
///
/// Pointwise ops and matrix products are worked out. For any other, the op is run again with parts of an
/// operand changed, to see whether the result changes.
std::vector<WeighedContribution> contributions_to(const Replayer& before, const OperatorInfo& info,
                                                  const WrittenElement& written,
                                                  const std::vector<bool>& is_weight,
                                                  const ReportProgress& progress);

/// Whether the op that `before` is about to run leaves the element alone. An unchanged value proves nothing,
/// but if another value would have stayed too, the op was not there.
bool passes_over(Replayer before, const Tensor& element);

/// The tensors that an op writes. It may read one view of a storage and write another, which only its schema
/// tells apart.
std::vector<TensorId> written_tensors(const Op& op, const OperatorInfo& info);

}  // namespace graphstep
