#pragma once

#include <map>
#include <span>
#include <tuple>

#include "core/debugger/lineage.h"
#include "core/trace/symbols.h"

namespace graphstep {

/// What the user's code calls a run's tensors. The symbols and the run must outlive it.
class Variables {
public:
    Variables(const Symbols& symbols, const Run& run);

    /// The variable that holds it at `op`'s line, else the first to hold it, else its name in the model or
    /// the program. It may be empty.
    std::string name_of(TensorId tensor, OpId op) const;
    /// "h[0, 3]". An element of a view is named in the tensor that has the name.
    std::string name_of(TensorId tensor, OpId op, std::span<const std::int64_t> index) const;
    /// What a name such as "h", "self.fc.weight" or "model.0.bias" stands for once `op` has run, and the
    /// latest position up to there at which a replay holds its values. `frame` counts the frames of the op's
    /// stack from the outermost, and by default is the innermost of the user's.
    std::optional<TensorAt> find(const std::string& name, OpId op, int frame = no_id) const;
    /// The local variables there that hold tensors.
    std::vector<std::string> locals(OpId op, int frame = no_id) const;

private:
    /// A function as it is called from one place: the caller's stack, its file and its name.
    using Function = std::tuple<StackId, std::string_view, std::string_view>;
    /// By name, its positions and tensors in order.
    using Assignments = std::map<std::string_view, std::vector<std::pair<OpId, TensorId>>>;

    Function function_of(StackId stack) const;
    StackId frame_of(OpId op, int frame) const;
    const Assignments* assignments_in(StackId frame) const;
    TensorId local(const std::vector<std::pair<OpId, TensorId>>& assigned, OpId op) const;
    TensorId attribute_of_self(std::string_view path, OpId op, StackId frame) const;
    TensorId named(std::string_view name) const;

    const Symbols& symbols_;
    const Run& run_;
    std::map<Function, Assignments> functions_;
    /// By tensor. It is empty if no variable is known.
    std::vector<InternedString> first_names_;
    std::map<std::string_view, TensorId> by_storage_name_;
    /// Worked out when it is first needed.
    mutable std::vector<OpId> last_uses_;
};

/// Whether a word in `text` is the name of a variable, or begins that of a weight or an input.
bool mentions_variable(const Run& run, std::string_view text);

}  // namespace graphstep
