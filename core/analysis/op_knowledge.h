#pragma once

#include <string>
#include <vector>

#include "core/analysis/op_call.h"

// What graphstep knows of PyTorch's operators beyond their schemas. It is all in op_table.json.
namespace graphstep {

/// 216 for PyTorch 2.16, from a version such as "2.16.0+cu132". 0 if the text is no version.
int torch_release(std::string_view version);

/// Why the CUDA version of an operator cannot be captured.
struct SyncCause {
    enum class Kind { host_read, dynamic_shape };
    Kind kind = Kind::host_read;
    /// The parameter whose values are read. The op waits only if that is on the device.
    std::string parameter;
    /// Completes a sentence that begins with the operator's name.
    std::string reason;
    std::string fix;
    /// A further condition, or null.
    const nlohmann::json* when = nullptr;
    /// The first `torch_release` in which the op no longer waits, or 0.
    int fixed_in = 0;
    /// Its condition is only that an operand is sparse, or uncoalesced.
    bool needs_sparse_operand = false;
};

struct OpFacts {
    /// Returns memory without filling it.
    bool allocates = false;
    /// Takes only the shape of its first argument, or overwrites it without reading.
    bool ignores_self = false;
    /// Other parameters whose values it does not read, although they are no `out=`.
    std::vector<std::string> unread_parameters;
    bool touches_files = false;
    /// Parameters that it writes although its schema does not say so, and the flag argument that turns those
    /// writes on.
    std::vector<std::string> hidden_writes;
    std::string hidden_writes_if;
    /// Parameters that its CUDA version expects on the host.
    std::vector<std::string> host_parameters;
    /// Parameters that its CUDA version reads through a device pointer in a capture, and a host pointer
    /// outside.
    std::vector<std::string> on_host_unless_captured;
    /// The position of a result that its CUDA version returns on the host.
    int host_result = no_id;
    /// Parameters for which its CUDA version copies even a 0-dim host tensor to the device.
    std::vector<std::string> copied_parameters;
    /// Its CUDA version refuses even a 0-dim host tensor.
    bool refuses_host_scalars = false;
    /// Its results after the first may be left unfilled.
    bool has_scratch_results = false;
    /// The first one whose condition holds is reported.
    std::vector<SyncCause> sync_causes;
};

const OpFacts& facts_of(const Operator& called);
/// Whether it writes only those elements of its first argument that an index or a mask selects.
bool writes_selected(const Operator& called);
/// Null if that release of PyTorch can capture the op on CUDA, as far as the table knows.
const SyncCause* sync_cause_of(const OpCall& call, int release);
/// Whether one of `OpFacts`' lists has that parameter.
bool lists(const std::vector<std::string>& names, std::string_view name);
/// The host tensor that a CUDA version of the op would have to copy or reject, or null.
const TensorRef* misplaced_host_tensor(const OpCall& call);

}  // namespace graphstep
