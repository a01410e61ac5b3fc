#include "core/analysis/diff/run_diff.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "core/analysis/diff/alignment.h"
#include "core/base/hash.h"
#include "core/base/text.h"
#include "core/trace/collective.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

using Keys = std::vector<std::uint64_t>;

std::uint64_t hash_of(std::string_view text) {
    return std::hash<std::string_view>()(text);
}

std::uint64_t line_key(const Capture& capture, const Frame& frame, bool by_text) {
    if (const auto file = capture.sources.find(frame.file); by_text && file != capture.sources.end()) {
        if (const auto line = file->second.find(frame.line); line != file->second.end()) {
            return hash_of(trimmed(line->second));
        }
    }
    return hash_of(frame.short_location());
}

Keys op_keys(RunRef side, bool by_text) {
    const Symbols& symbols = side.symbols();
    Keys operators;
    Keys modules;
    std::ranges::transform(symbols.operators, std::back_inserter(operators),
                           [](const Operator& called) { return hash_of(called.full_name()); });
    std::ranges::transform(symbols.modules, std::back_inserter(modules),
                           [](const Module& module) { return hash_of(module.path); });
    Keys lines(symbols.frames.size());
    Keys keys;
    keys.reserve(side.run().ops.size());
    for (OpId id = 0; id < std::ssize(side.run().ops); ++id) {
        const Op& op = side.op(id);
        std::uint64_t key =
            mix(operators[op.operator_id], op.call == no_id ? 0 : modules[side.run().calls[op.call].module]);
        if (const Frame* frame = side.place(id)) {
            std::uint64_t& line = lines[frame - symbols.frames.data()];
            line = line != 0 ? line : line_key(*side.capture, *frame, by_text);
            key = mix(key, line);
        }
        keys.push_back(key);
    }
    return keys;
}

bool same_number(double left, double right) {
    return left == right || (std::isnan(left) && std::isnan(right));
}

const double* real_in(const Argument& argument) {
    const auto* wrapped = argument.as<WrappedNumber>();
    return wrapped != nullptr ? std::get_if<double>(&wrapped->value) : argument.as<double>();
}

struct ArgumentMatch {
    bool shapes = true;
    bool constants = true;
};

void compare(const Run& left_run, const Argument& left, const Run& right_run, const Argument& right,
             ArgumentMatch& same) {
    const auto* left_tensor = left.as<TensorRef>();
    const auto* right_tensor = right.as<TensorRef>();
    const auto* left_list = left.as<Argument::List>();
    const auto* right_list = right.as<Argument::List>();
    if (left_tensor != nullptr && right_tensor != nullptr && left_tensor->id != no_id &&
        right_tensor->id != no_id) {
        const Tensor& first = left_run.tensors[left_tensor->id];
        const Tensor& second = right_run.tensors[right_tensor->id];
        same.shapes &= first.sizes == second.sizes && first.dtype == second.dtype;
        same.constants &= !left_tensor->host_value || !right_tensor->host_value ||
                          same_number(*left_tensor->host_value, *right_tensor->host_value);
    } else if (left_list != nullptr && right_list != nullptr) {
        same.shapes &= left_list->size() == right_list->size();
        for (std::size_t index = 0; index < std::min(left_list->size(), right_list->size()); ++index) {
            compare(left_run, (*left_list)[index], right_run, (*right_list)[index], same);
        }
    } else if (real_in(left) != nullptr && real_in(right) != nullptr) {
        same.constants &= same_number(*real_in(left), *real_in(right));
    } else if (left.as<ObjectRef>() == nullptr || right.as<ObjectRef>() == nullptr) {
        (left_tensor != nullptr || right_tensor != nullptr ? same.shapes : same.constants) &= left == right;
    }
}

Hunk::Kind kind_of(const OpChange& change) {
    if (change.operand_shapes || change.result_shapes) {
        return Hunk::Kind::shape;
    }
    if (change.constant != no_id) {
        return Hunk::Kind::constant;
    }
    return change.value ? Hunk::Kind::value : Hunk::Kind::equal;
}

/// The root of a broadcast or a gather passes other lists than the rest, which is no difference between
/// ranks.
bool are_sides_of_one_collective(RunRef left, OpId left_op, RunRef right, OpId right_op) {
    if (left.capture->environment.job.rank == right.capture->environment.job.rank) {
        return false;
    }
    const std::optional<Collective> first = collective_of(left.symbols(), left.op(left_op));
    const std::optional<Collective> second = collective_of(right.symbols(), right.op(right_op));
    if (!first || !second || first->peer == no_id ||
        static_cast<const Exchange&>(*first) != static_cast<const Exchange&>(*second)) {
        return false;
    }
    const auto payload = [](RunRef side, const Collective& collective) {
        const bool takes_outputs = collective.inputs.empty() || collective.kind == "scatter";
        std::vector<std::string> tensors;
        std::ranges::transform(takes_outputs ? collective.outputs : collective.inputs,
                               std::back_inserter(tensors),
                               [&](TensorId tensor) { return tensor_text(side.run().tensors[tensor]); });
        return tensors;
    };
    return payload(left, *first) == payload(right, *second);
}

bool differ_only_in_arguments(const RunDiff& diff, OpRange left, OpId right_first) {
    bool any_differs = false;
    for (OpId op = left.first; op < left.end; ++op) {
        const Op& mine = diff.left.op(op);
        const Op& theirs = diff.right.op(right_first + op - left.first);
        if (diff.left.symbols().operators[mine.operator_id].full_name() !=
                diff.right.symbols().operators[theirs.operator_id].full_name() ||
            module_path(diff.left.symbols(), diff.left.run(), mine.call) !=
                module_path(diff.right.symbols(), diff.right.run(), theirs.call)) {
            return false;
        }
        any_differs = any_differs || kind_of(compare_ops(diff.left.run(), mine, diff.right.run(), theirs)) !=
                                         Hunk::Kind::equal;
    }
    return any_differs;
}

/// Editing a number changes its line's text, so the line's ops find no partners. They get them here, if the
/// operators are the same and a constant or a shape explains the edit.
void pair_edited_lines(RunDiff& diff) {
    const auto count = static_cast<OpId>(diff.partners.size());
    for (OpId first = 0, right_first = 0, end = 0; end <= count; ++end) {
        const OpId right_end =
            end < count ? diff.partners[end] : static_cast<OpId>(diff.right.run().ops.size());
        if (right_end != no_id) {
            if (end - first == right_end - right_first &&
                differ_only_in_arguments(diff, {first, end}, right_first)) {
                std::iota(diff.partners.begin() + first, diff.partners.begin() + end, right_first);
            }
            first = end + 1;
            right_first = right_end + 1;
        }
    }
}

/// The length of the shortest block that `keys` is a whole number of copies of.
int shortest_period(std::span<const std::uint64_t> keys) {
    std::vector<int> border(keys.size());
    for (int index = 1, length = 0; index < std::ssize(keys); ++index) {
        while (length > 0 && keys[index] != keys[length]) {
            length = border[length - 1];
        }
        length += keys[index] == keys[length] ? 1 : 0;
        border[index] = length;
    }
    const int period = static_cast<int>(keys.size()) - border.back();
    return keys.size() % period == 0 ? period : static_cast<int>(keys.size());
}

/// `extra` is what only this side has, and `around` its surroundings up to the neighbouring changes of
/// structure.
std::optional<Hunk::Repeats> find_repeats(const Keys& keys, OpRange extra, OpRange around) {
    const int period = shortest_period(std::span(keys).subspan(extra.first, extra.size()));
    OpRange loop = extra;
    while (loop.first > around.first && keys[loop.first - 1] == keys[loop.first - 1 + period]) {
        --loop.first;
    }
    while (loop.end < around.end && keys[loop.end] == keys[loop.end - period]) {
        ++loop.end;
    }
    const int more = loop.size() / period;
    return more < 2 ? std::nullopt : std::optional(Hunk::Repeats{period, more, more - extra.size() / period});
}

void add_repeats(std::vector<Hunk>& hunks, const Keys& left_keys, const Keys& right_keys) {
    std::vector<Hunk*> changes;
    for (Hunk& hunk : hunks) {
        if (hunk.kind == Hunk::Kind::structure) {
            changes.push_back(&hunk);
        }
    }
    for (std::size_t index = 0; index < changes.size(); ++index) {
        Hunk& hunk = *changes[index];
        if (hunk.left.size() > 0 && hunk.right.size() > 0) {
            continue;
        }
        const bool on_left = hunk.left.size() > 0;
        const auto side = on_left ? &Hunk::left : &Hunk::right;
        const Keys& keys = on_left ? left_keys : right_keys;
        hunk.repeats = find_repeats(keys, hunk.*side,
                                    {index == 0 ? 0 : (changes[index - 1]->*side).end,
                                     index + 1 == changes.size() ? static_cast<OpId>(keys.size())
                                                                 : (changes[index + 1]->*side).first});
        if (hunk.repeats && !on_left) {
            std::swap(hunk.repeats->left, hunk.repeats->right);
        }
    }
}

std::string ops_text(RunRef side, OpRange range) {
    constexpr int named = 3;
    std::string text;
    for (OpId op = range.first; op < std::min(range.end, range.first + named); ++op) {
        text += fmt::format("{}{}", text.empty() ? "" : ", ", op_name(side.symbols(), side.op(op)));
    }
    return range.size() > named ? fmt::format("{} and {} more", text, range.size() - named) : text;
}

std::string shapes_text(RunRef side, const Argument::List& values) {
    return argument_text(side.run(), values.size() == 1 ? values.front() : Argument{values});
}

std::string describe_shapes(const RunDiff& diff, const Op& left, const Op& right) {
    const Operator& called = diff.left.symbols().operators[left.operator_id];
    for (std::size_t index = 0; index < std::min(left.arguments.size(), right.arguments.size()); ++index) {
        ArgumentMatch same;
        compare(diff.left.run(), left.arguments[index], diff.right.run(), right.arguments[index], same);
        if (!same.shapes) {
            return fmt::format("{} takes {}, then {}", called.short_name(),
                               argument_text(diff.left.run(), left.arguments[index]),
                               argument_text(diff.right.run(), right.arguments[index]));
        }
    }
    return fmt::format("{} gives {}, then {}", called.short_name(), shapes_text(diff.left, left.results),
                       shapes_text(diff.right, right.results));
}

}  // namespace

const Frame* RunRef::place(OpId id) const {
    return user_frame(symbols(), source_stack(run(), op(id)));
}

OpChange compare_ops(const Run& left_run, const Op& left, const Run& right_run, const Op& right) {
    OpChange change;
    for (std::size_t index = 0; index < std::min(left.arguments.size(), right.arguments.size()); ++index) {
        ArgumentMatch same;
        compare(left_run, left.arguments[index], right_run, right.arguments[index], same);
        change.operand_shapes |= !same.shapes;
        if (!same.constants && change.constant == no_id) {
            change.constant = static_cast<int>(index);
        }
    }
    ArgumentMatch same;
    for (std::size_t index = 0; index < std::min(left.results.size(), right.results.size()); ++index) {
        compare(left_run, left.results[index], right_run, right.results[index], same);
    }
    change.result_shapes = !same.shapes;
    change.value = !same.constants;
    return change;
}

std::string_view name_of(Hunk::Kind kind) {
    return std::array{"equal", "structure", "shape", "constant", "value"}.at(static_cast<int>(kind));
}

RunDiff diff_runs(RunRef left, RunRef right) {
    const bool by_text = left.capture != right.capture;
    // Most retraces are the same as the capture, and aligning takes more memory than a run's own ops.
    if (const Run& run = left.run(); !by_text && !run.ops.empty() && run.ops == right.run().ops &&
                                     run.tensors == right.run().tensors && run.calls == right.run().calls) {
        const OpRange all{0, static_cast<OpId>(run.ops.size())};
        RunDiff same{left, right, {{Hunk::Kind::equal, all, all}}, std::vector<OpId>(run.ops.size())};
        std::iota(same.partners.begin(), same.partners.end(), 0);
        return same;
    }
    const Keys left_keys = op_keys(left, by_text);
    const Keys right_keys = op_keys(right, by_text);
    RunDiff diff{left, right, {}, align(left_keys, right_keys)};
    if (by_text) {
        pair_edited_lines(diff);
    }
    OpId left_done = 0;
    OpId right_done = 0;
    const auto cover = [&](Hunk::Kind kind, OpId left_end, OpId right_end) {
        if (left_end == left_done && right_end == right_done) {
            return;
        }
        if (diff.hunks.empty() || diff.hunks.back().kind != kind) {
            diff.hunks.push_back({kind, {left_done}, {right_done}});
        }
        diff.hunks.back().left.end = left_done = left_end;
        diff.hunks.back().right.end = right_done = right_end;
    };
    for (OpId op = 0; op < std::ssize(left_keys); ++op) {
        if (const OpId partner = diff.partners[op]; partner != no_id) {
            cover(Hunk::Kind::structure, op, partner);
            cover(are_sides_of_one_collective(left, op, right, partner)
                      ? Hunk::Kind::equal
                      : kind_of(compare_ops(left.run(), left.op(op), right.run(), right.op(partner))),
                  op + 1, partner + 1);
        }
    }
    cover(Hunk::Kind::structure, static_cast<OpId>(left_keys.size()), static_cast<OpId>(right_keys.size()));
    add_repeats(diff.hunks, left_keys, right_keys);
    return diff;
}

bool RunDiff::equal() const {
    return std::ranges::all_of(hunks, [](const Hunk& hunk) { return hunk.kind == Hunk::Kind::equal; });
}

std::pair<RunRef, OpId> RunDiff::first_op(const Hunk& hunk) const {
    return hunk.left.size() > 0 ? std::pair(left, hunk.left.first) : std::pair(right, hunk.right.first);
}

std::string RunDiff::describe(const Hunk& hunk) const {
    if (hunk.kind == Hunk::Kind::equal) {
        return count_text(hunk.left.size(), "equal op");
    }
    if (hunk.repeats) {
        return fmt::format("a loop of {} ran {}, then {}", count_text(hunk.repeats->body_ops, "op"),
                           count_text(hunk.repeats->left, "time"), hunk.repeats->right);
    }
    if (hunk.kind == Hunk::Kind::structure) {
        if (hunk.left.size() > 0 && hunk.right.size() > 0) {
            return fmt::format("ran {}; then {} instead", ops_text(left, hunk.left),
                               ops_text(right, hunk.right));
        }
        return hunk.left.size() > 0 ? "only the first ran " + ops_text(left, hunk.left)
                                    : "only the second ran " + ops_text(right, hunk.right);
    }
    const Op& first = left.op(hunk.left.first);
    const Op& second = right.op(hunk.right.first);
    const Operator& called = left.symbols().operators[first.operator_id];
    const std::string more =
        hunk.left.size() > 1 ? fmt::format(" (and {})", count_text(hunk.left.size() - 1, "more op")) : "";
    if (hunk.kind == Hunk::Kind::shape) {
        return describe_shapes(*this, first, second) + more;
    }
    if (hunk.kind == Hunk::Kind::value) {
        return fmt::format("Python read {}, then {}{}", shapes_text(left, first.results),
                           shapes_text(right, second.results), more);
    }
    const int position = compare_ops(left.run(), first, right.run(), second).constant;
    return fmt::format("{} takes {}={}, then {}{}", called.short_name(), called.parameters[position],
                       argument_text(left.run(), first.arguments[position]),
                       argument_text(right.run(), second.arguments[position]), more);
}

std::optional<RunDiff> diff_with_differing_run(RunRef left) {
    const auto runs = static_cast<int>(left.capture->runs.size());
    if (runs < 2) {
        return std::nullopt;
    }
    const auto parts = [](const RunDiff& candidate) {
        return std::ranges::any_of(candidate.hunks, [](const Hunk& hunk) {
            return hunk.kind != Hunk::Kind::equal && hunk.kind != Hunk::Kind::value;
        });
    };
    RunDiff diff = diff_runs(left, {left.capture, left.index + 1 < runs ? left.index + 1 : left.index - 1});
    for (int run = left.index + 2; run < runs && !parts(diff); ++run) {
        if (RunDiff later = diff_runs(left, {left.capture, run}); parts(later)) {
            diff = std::move(later);
        }
    }
    return diff;
}

}  // namespace graphstep
