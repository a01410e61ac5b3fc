#include "core/debugger/variables.h"

#include <algorithm>
#include <set>

#include "core/analysis/dependencies.h"
#include "core/base/text.h"
#include "core/debugger/geometry.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

/// A backward op is shown at the line of its forward op.
OpId op_in_source(const Run& run, OpId op) {
    return run.ops[op].forward_op != no_id ? run.ops[op].forward_op : op;
}

std::string_view first_word(std::string_view text) {
    const auto end = std::ranges::find_if(text, [](unsigned char letter) {
        return std::isalnum(letter) == 0 && letter != '_' && letter < 0x80;
    });
    return {text.begin(), end};
}

}  // namespace

Variables::Variables(const Symbols& symbols, const Run& run)
    : symbols_(symbols), run_(run), first_names_(run.variables.empty() ? 0 : run.tensors.size()) {
    std::map<StackId, Assignments*> by_stack;
    for (const Variable& variable : run.variables) {
        Assignments*& function = by_stack[variable.stack];
        function = function != nullptr ? function : &functions_[function_of(variable.stack)];
        (*function)[variable.name.get()].emplace_back(variable.position, variable.tensor);
        if (variable.tensor != no_id && first_names_[variable.tensor].empty()) {
            first_names_[variable.tensor] = variable.name;
        }
    }
    for (const std::vector<Port>* ports : {&run.inputs, &run.outputs}) {
        for (const Port& port : *ports) {
            by_storage_name_.emplace(port.path, port.tensor);
        }
    }
    for (TensorId id = 0; id < std::ssize(run.tensors); ++id) {
        if (const InternedString& name = run.storage_of(id).name; !name.empty()) {
            by_storage_name_.emplace(name.get(), id);
        }
    }
}

std::string Variables::name_of(TensorId tensor, OpId op) const {
    const Storage& storage = run_.storage_of(tensor);
    const bool prefers_own_name = storage.origin == StorageOrigin::state && !storage.name.empty();
    if (prefers_own_name || first_names_.empty() || first_names_[tensor].empty()) {
        return storage.name;
    }
    if (const Assignments* const function = assignments_in(frame_of(op, no_id)); function != nullptr) {
        for (const auto& [name, assigned] : *function) {
            if (local(assigned, op_in_source(run_, op)) == tensor) {
                return std::string(name);
            }
        }
    }
    return first_names_[tensor];
}

std::string Variables::name_of(TensorId tensor, OpId op, std::span<const std::int64_t> index) const {
    const std::string name = name_of(tensor, op);
    const TensorId whole = name == run_.storage_of(tensor).name.get() ? named(name) : no_id;
    if (name.empty() || whole == no_id || whole == tensor ||
        run_.tensors[whole].storage != run_.tensors[tensor].storage) {
        return name + index_text(index);
    }
    const auto in_whole = index_of(run_.tensors[whole], element_of(run_.tensors[tensor], index));
    return in_whole ? name + index_text(*in_whole) : index_text(index) + " of a view of " + name;
}

Variables::Function Variables::function_of(StackId stack) const {
    const auto& [caller, frame] = symbols_.stacks[stack];
    return {caller, symbols_.frames[frame].file, symbols_.frames[frame].function};
}

StackId Variables::frame_of(OpId op, int frame) const {
    std::vector<StackId> stacks;
    for (StackId stack = source_stack(run_, run_.ops[op]); stack != no_id;
         stack = symbols_.stacks[stack].parent) {
        if (frame == no_id && !symbols_.frames[symbols_.stacks[stack].frame].library) {
            return stack;
        }
        stacks.push_back(stack);
    }
    return frame >= 0 && frame < std::ssize(stacks) ? stacks[stacks.size() - 1 - frame] : no_id;
}

const Variables::Assignments* Variables::assignments_in(StackId frame) const {
    const auto found = frame == no_id ? functions_.end() : functions_.find(function_of(frame));
    return found != functions_.end() ? &found->second : nullptr;
}

// A variable is seen before the next op. One that has taken this op's result counts already, but any other
// change may belong to the function's next call.
TensorId Variables::local(const std::vector<std::pair<OpId, TensorId>>& assigned, OpId op) const {
    const std::vector<TensorId> results = produced_tensors(run_, run_.ops[op]);
    TensorId held = no_id;
    for (const auto& [position, tensor] : assigned) {
        if (position <= op || (position == op + 1 && std::ranges::count(results, tensor) > 0)) {
            held = tensor;
        }
    }
    return held;
}

TensorId Variables::named(std::string_view name) const {
    const auto found = by_storage_name_.find(name);
    return found != by_storage_name_.end() ? found->second : no_id;
}

TensorId Variables::attribute_of_self(std::string_view path, OpId op, StackId frame) const {
    // Each module call inside the frame has gone through this function of PyTorch's.
    CallId call = run_.ops[op].call;
    for (StackId stack = run_.ops[op].stack; stack != frame && stack != no_id && call != no_id;
         stack = symbols_.stacks[stack].parent) {
        const Frame& inner = symbols_.frames[symbols_.stacks[stack].frame];
        call = inner.library && inner.function == "_call_impl" ? run_.calls[call].parent : call;
    }
    const std::string module = module_path(symbols_, run_, call);
    return call == no_id ? no_id : named(module + (module.empty() ? "" : ".") + std::string(path));
}

std::optional<TensorAt> Variables::find(const std::string& name, OpId op, int frame) const {
    constexpr std::string_view self = "self.";
    const OpId in_source = op_in_source(run_, op);
    const StackId stack = frame_of(op, frame);
    const Assignments* const function = assignments_in(stack);
    TensorId tensor = no_id;
    if (function != nullptr && function->contains(name)) {
        tensor = local(function->at(name), in_source);
    } else {
        tensor =
            name.starts_with(self) ? attribute_of_self(name.substr(self.size()), in_source, stack) : no_id;
        tensor = tensor != no_id ? tensor : named(name);
    }
    if (tensor == no_id) {
        return std::nullopt;
    }
    if (last_uses_.empty()) {
        last_uses_ = last_uses(run_);
    }
    const Lifetime lifetime = lifetime_of(run_, last_uses_, tensor);
    return op + 1 < lifetime.first ? std::nullopt
                                   : std::optional(TensorAt{tensor, std::min(op + 1, lifetime.last)});
}

std::vector<std::string> Variables::locals(OpId op, int frame) const {
    std::vector<std::string> names;
    if (const Assignments* const function = assignments_in(frame_of(op, frame))) {
        for (const auto& [name, assigned] : *function) {
            if (local(assigned, op_in_source(run_, op)) != no_id) {
                names.emplace_back(name);
            }
        }
    }
    return names;
}

bool mentions_variable(const Run& run, std::string_view text) {
    std::set<std::string_view> words;
    for (std::size_t next = 0; next < text.size(); ++next) {
        const std::string_view word = first_word(text.substr(next));
        if (!word.empty()) {
            words.insert(word);
            next += word.size();
        }
    }
    return std::ranges::any_of(
               run.variables,
               [&](const Variable& variable) { return words.contains(variable.name.get()); }) ||
           std::ranges::any_of(run.storages, [&](const Storage& storage) {
               return words.contains(first_word(storage.name.get()));
           });
}

}  // namespace graphstep
