#include "core/debugger/breakpoint.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/debugger/variables.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

bool matches(std::string_view pattern, std::string_view name) {
    return pattern == name || ::fnmatch(std::string(pattern).c_str(), std::string(name).c_str(), 0) == 0;
}

bool path_ends_with(std::string_view path, std::string_view tail) {
    return path == tail || (path.ends_with(tail) && path[path.size() - tail.size() - 1] == '/');
}

std::set<std::string> files_ending_with(const Symbols& symbols, std::string_view tail) {
    std::set<std::string> files;
    for (const Frame& frame : symbols.frames) {
        if (path_ends_with(frame.file, tail)) {
            files.insert(frame.file);
        }
    }
    return files;
}

class PlaceFinder {
public:
    PlaceFinder(const Symbols& symbols, const Run& run, const Outline& outline, Breakpoint& breakpoint)
        : symbols_(symbols), run_(run), outline_(outline), found_(breakpoint) {}

    void find(std::string_view place) {
        const std::size_t space = place.find(' ');
        const std::string_view keyword = space == std::string_view::npos ? "" : place.substr(0, space);
        const std::string_view rest = trimmed(place.substr(keyword.size()));
        const std::size_t colon = place.rfind(':');
        if (place.empty()) {
            found_.has_place = false;
            add_ops([](const Op& op) { return op.kind == OpKind::work; });
            require_any("the capture has no op that launches work");
        } else if (keyword == "module") {
            add_modules(rest);
            require_any(fmt::format("the capture calls no module with the name or class {}", rest));
        } else if (keyword == "type") {
            add_type(rest);
            require_any(fmt::format("the capture has no op of the type {}", rest));
        } else if (keyword == "op" || parse_integer(place)) {
            add_op(rest);
        } else if (colon != std::string_view::npos && parse_integer(place.substr(colon + 1))) {
            add_line(place.substr(0, colon), *parse_integer(place.substr(colon + 1)));
        } else {
            add_modules(place);
            if (found_.nodes.empty()) {
                add_type(place);
            }
            require_any(
                fmt::format("{} is no module, op type, op number or FILE:LINE in this capture", place));
        }
    }

private:
    void require_any(const std::string& otherwise) const {
        if (found_.nodes.empty()) {
            throw InputError("{}", otherwise);
        }
    }

    void add_ops(const std::function<bool(const Op&)>& wanted) {
        for (std::size_t op = 0; op < run_.ops.size(); ++op) {
            if (wanted(run_.ops[op])) {
                found_.nodes.push_back(outline_.node_of_op[op]);
            }
        }
    }

    void add_op(std::string_view number) {
        const std::optional<std::int64_t> op = parse_integer(number);
        if (!op || *op < 0 || *op >= std::ssize(run_.ops)) {
            throw InputError("there is no op {}: the capture has {}, numbered from 0", number,
                             count_text(std::ssize(run_.ops), "op"));
        }
        found_.nodes.push_back(outline_.node_of_op[*op]);
    }

    void add_type(std::string_view pattern) {
        std::vector<bool> wanted;
        wanted.reserve(symbols_.operators.size());
        for (const Operator& called : symbols_.operators) {
            wanted.push_back(matches(pattern, called.short_name()) || matches(pattern, called.name) ||
                             matches(pattern, called.full_name()));
        }
        add_ops([&](const Op& op) { return wanted[op.operator_id]; });
    }

    void add_modules(std::string_view pattern) {
        for (NodeId id = 0; id < std::ssize(outline_.nodes); ++id) {
            if (outline_[id].kind == OutlineNode::Kind::module) {
                const Module& module = symbols_.modules[run_.calls[outline_[id].call].module];
                if (matches(pattern, module.path) || matches(pattern, module.type)) {
                    found_.nodes.push_back(id);
                }
            }
        }
    }

    /// By stack, its node that is at the line, or `no_id`.
    std::vector<StackId> stacks_through_line() const {
        std::vector<StackId> through;
        for (const auto& [parent, id] : symbols_.stacks) {
            const Frame& frame = symbols_.frames[id];
            const bool here = frame.line == found_.line && std::ranges::count(found_.files, frame.file) > 0;
            through.push_back(here              ? static_cast<StackId>(through.size())
                              : parent == no_id ? no_id
                                                : through[parent]);
        }
        return through;
    }

    /// Without a condition it stops once each time that the line runs: at its first op that launches work.
    void add_line(std::string_view file, std::int64_t line) {
        std::ranges::copy(files_ending_with(symbols_, file), std::back_inserter(found_.files));
        if (found_.files.empty()) {
            throw InputError("no op of the capture comes from a file named {}", file);
        }
        found_.line = static_cast<int>(std::clamp<std::int64_t>(line, 0, std::numeric_limits<int>::max()));
        const std::vector<StackId> through = stacks_through_line();
        const Op* stop = nullptr;
        for (std::size_t id = 0; id < run_.ops.size(); ++id) {
            const Op& op = run_.ops[id];
            const StackId stack = source_stack(run_, op);
            if (stack == no_id || through[stack] == no_id) {
                stop = nullptr;
                continue;
            }
            // A loop around the line alone shows only as the same op coming round again.
            const bool again = stop != nullptr && through[stack] == stack && op.stack == stop->stack &&
                               op.operator_id == stop->operator_id && !op.backward;
            if (stop != nullptr && stop->kind != OpKind::work && op.kind == OpKind::work &&
                found_.condition.empty()) {
                found_.nodes.pop_back();
                stop = nullptr;
            }
            if (stop == nullptr || again || !found_.condition.empty()) {
                found_.nodes.push_back(outline_.node_of_op[id]);
                stop = &op;
            }
        }
        require_any(fmt::format("line {} of {} runs no op", line, file));
    }

    const Symbols& symbols_;
    const Run& run_;
    const Outline& outline_;
    Breakpoint& found_;
};

/// A condition may stand without its "if", where it cannot be taken for a place.
bool is_bare_condition(std::string_view text) {
    const std::string first = lowercase(std::string(text.substr(0, text.find(' '))));
    return first == "nan" || first == "inf" || first == "isnan" || first == "isinf" ||
           (text.find_first_of("<>") != std::string_view::npos && first != "module" &&
            text.find(':') == std::string_view::npos);
}

/// A mistyped test of figures gets its own error, and not Python's.
Condition parse_condition(const Run& run, std::string_view text) {
    try {
        return Condition::parse(text);
    } catch (const InputError&) {
        if (text.find_first_of("([") == std::string_view::npos &&
            text.find("result") == std::string_view::npos && !mentions_variable(run, text)) {
            throw;
        }
    }
    return Condition::of_expression(text);
}

}  // namespace

Breakpoint parse_breakpoint(const Symbols& symbols, const Run& run, const Outline& outline,
                            std::string_view text) {
    Breakpoint breakpoint{std::string(trimmed(text))};
    if (breakpoint.text.empty()) {
        throw InputError("a breakpoint needs a place, a condition, or both");
    }
    const std::string padded = " " + breakpoint.text + " ";
    std::string_view place = breakpoint.text;
    if (const std::size_t separator = padded.rfind(" if "); separator != std::string::npos) {
        breakpoint.condition = parse_condition(run, std::string_view(padded).substr(separator + 4));
        place = trimmed(place.substr(0, separator));
    } else if (is_bare_condition(place)) {
        breakpoint.condition = parse_condition(run, std::exchange(place, {}));
    }
    PlaceFinder(symbols, run, outline, breakpoint).find(place);
    return breakpoint;
}

std::string breakpoint_text(const Symbols& symbols, const Run& run, const OutlineNode& node) {
    const std::string path =
        node.kind == OutlineNode::Kind::module ? module_path(symbols, run, node.call) : "";
    return path.empty() ? fmt::format("op {}", node.first_op) : "module " + path;
}

std::string breakpoint_text(const Symbols& symbols, const Frame& line) {
    std::size_t slash = line.file.rfind('/');
    while (slash != std::string::npos && files_ending_with(symbols, line.file.substr(slash + 1)).size() > 1) {
        slash = slash == 0 ? std::string::npos : line.file.rfind('/', slash - 1);
    }
    return fmt::format("{}:{}", line.file.substr(slash + 1), line.line);
}

std::vector<NodeId> nodes_of(const std::vector<Breakpoint>& breakpoints, NodeId also) {
    std::set<NodeId> nodes{also};
    for (const Breakpoint& breakpoint : breakpoints) {
        nodes.insert(breakpoint.nodes.begin(), breakpoint.nodes.end());
    }
    nodes.erase(Outline::root);
    return {nodes.begin(), nodes.end()};
}

std::string breakpoint_hit_text(const Breakpoint& breakpoint, const std::string& why) {
    return fmt::format("Stopped at the breakpoint “{}”{}{}.", breakpoint.text, why.empty() ? "" : ": the ",
                       why);
}

std::optional<Cursor> next_stop(const std::vector<NodeId>& nodes, Cursor from, int replays, bool backwards,
                                const std::function<bool(Cursor)>& stops) {
    const std::int64_t count = std::ssize(nodes);
    const auto cursor_at = [&](std::int64_t index) {
        return Cursor{static_cast<int>(index / count), nodes[index % count]};
    };
    // Either way, the first index that lies ahead of those to be tested backwards.
    std::int64_t start = from.replay * count +
                         (std::ranges::lower_bound(nodes, from.node + (backwards ? 0 : 1)) - nodes.begin());
    for (; !backwards && start < replays * count; ++start) {
        if (stops(cursor_at(start))) {
            return cursor_at(start);
        }
    }
    std::optional<Cursor> last;
    for (std::int64_t length = 1; backwards && start > 0 && !last; start -= length, length *= 2) {
        for (std::int64_t index = std::max<std::int64_t>(start - length, 0); index < start; ++index) {
            last = stops(cursor_at(index)) ? cursor_at(index) : last;
        }
    }
    return last;
}

}  // namespace graphstep
