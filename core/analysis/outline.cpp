#include "core/analysis/outline.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <span>

#include "core/base/text.h"
#include "core/trace/describe.h"
#include "core/trace/kernel_text.h"

namespace graphstep {
namespace {

using Kind = OutlineNode::Kind;

class OutlineBuilder {
public:
    explicit OutlineBuilder(const Capture& capture)
        : symbols_(capture.symbols),
          run_(capture.main()),
          gpu_(capture.gpu),
          kernel_times_(gpu_.node_times()) {
        outline_.nodes.reserve(2 * (run_.ops.size() + run_.calls.size()));
        outline_.nodes.emplace_back();
        outline_.node_of_op.resize(run_.ops.size());
        // The model's own call would be one box around everything, unless it is called repeatedly.
        const auto is_model = [&](const ModuleCall& call) {
            return symbols_.modules[call.module].path.empty();
        };
        if (std::ranges::count_if(run_.calls, is_model) == 1) {
            model_call_ =
                static_cast<CallId>(std::ranges::find_if(run_.calls, is_model) - run_.calls.begin());
        }
    }

    Outline build() && {
        const auto ops = static_cast<OpId>(run_.ops.size());
        if (std::ranges::any_of(run_.ops, &Op::backward)) {
            add_phases(ops);
        } else {
            add_children(Outline::root, 0, ops, no_id);
        }
        outline_.nodes.front().end_op = ops;
        for (auto id = static_cast<NodeId>(outline_.nodes.size()) - 1; id > Outline::root; --id) {
            OutlineNode& parent = outline_.nodes[outline_[id].parent];
            parent.tasks += outline_[id].tasks;
            parent.duration_ns += outline_[id].kind == Kind::kernel ? 0 : outline_[id].duration_ns;
        }
        return std::move(outline_);
    }

private:
    /// A child of the group being filled: a phase, a module call or a single op.
    struct Stretch {
        Kind kind;
        OpId first;
        OpId end;
        CallId call;
    };

    NodeId add_node(NodeId parent, const Stretch& stretch, std::string_view title) {
        const auto id = static_cast<NodeId>(outline_.nodes.size());
        outline_.nodes.push_back({.kind = stretch.kind,
                                  .parent = parent,
                                  .depth = outline_[parent].depth + 1,
                                  .row = static_cast<int>(outline_[parent].children.size()),
                                  .first_op = stretch.first,
                                  .end_op = stretch.end,
                                  .call = stretch.call,
                                  .title = title});
        outline_.nodes[parent].children.push_back(id);
        return id;
    }

    void add_phases(OpId ops) {
        std::vector<Stretch> phases;
        for (OpId op = 0; op < ops; ++op) {
            if (op == 0 || run_.ops[op].backward != run_.ops[op - 1].backward) {
                phases.push_back({Kind::phase, op, op, no_id});
            }
            phases.back().end = op + 1;
        }
        add_stretches(Outline::root, phases, no_id);
    }

    std::string phase_title(const Stretch& phase) const {
        if (run_.ops[phase.first].backward) {
            return "backward";
        }
        return phase.first > 0 && phase.end == std::ssize(run_.ops) ? "update" : "forward";
    }

    /// The call directly inside `scope` that leads to `call`, or `no_id`.
    CallId child_call(CallId scope, CallId call) const {
        CallId child = no_id;
        for (; call != scope && call != no_id; call = run_.calls[call].parent) {
            child = call == model_call_ ? child : call;
        }
        return child;
    }

    void add_children(NodeId parent, OpId first, OpId end, CallId scope) {
        std::vector<Stretch> stretches;
        for (OpId op = first; op < end; ++op) {
            const CallId call = child_call(scope, run_.ops[op].call);
            if (call == no_id || stretches.empty() || stretches.back().call != call) {
                stretches.push_back({call == no_id ? Kind::op : Kind::module, op, op, call});
            }
            stretches.back().end = op + 1;
        }
        add_stretches(parent, stretches, scope);
    }

    void add_stretches(NodeId parent, std::span<const Stretch> stretches, CallId scope) {
        if (stretches.size() <= Outline::most_children) {
            for (const Stretch& stretch : stretches) {
                add_stretch(parent, stretch, scope);
            }
            return;
        }
        std::size_t part_size = 50;
        while (stretches.size() > part_size * Outline::most_children) {
            part_size *= 10;
        }
        for (std::size_t start = 0; start < stretches.size(); start += part_size) {
            const auto part = stretches.subspan(start, std::min(part_size, stretches.size() - start));
            const Stretch whole{Kind::part, part.front().first, part.back().end, scope};
            add_stretches(add_node(parent, whole, fmt::format("ops {}–{}", whole.first, whole.end - 1)), part,
                          scope);
        }
    }

    void add_kernels(NodeId parent) {
        const OpId op = outline_[parent].first_op;
        for (auto [kernel, end] = gpu_.nodes_of(op); kernel < end; ++kernel) {
            const NodeId id =
                add_node(parent, {Kind::kernel, op, op + 1, no_id}, node_title(gpu_.nodes[kernel]));
            outline_.nodes[id].kernel = kernel;
            outline_.nodes[id].duration_ns = kernel_times_[kernel];
            outline_.node_of_kernel.push_back(id);
        }
    }

    void add_stretch(NodeId parent, const Stretch& stretch, CallId scope) {
        if (stretch.kind == Kind::op) {
            const Op& op = run_.ops[stretch.first];
            const NodeId id = add_node(parent, stretch, op_name(symbols_, op));
            outline_.nodes[id].tasks = op.kind == OpKind::work ? 1 : 0;
            outline_.nodes[id].duration_ns = run_.times[stretch.first].duration_ns;
            outline_.node_of_op[stretch.first] = id;
            add_kernels(id);
        } else if (stretch.kind == Kind::phase) {
            add_children(add_node(parent, stretch, phase_title(stretch)), stretch.first, stretch.end, no_id);
        } else {
            const Module& module = symbols_.modules[run_.calls[stretch.call].module];
            const std::string prefix = module_path(symbols_, run_, scope) + ".";
            std::string title = module.path.substr(module.path.starts_with(prefix) ? prefix.size() : 0);
            if (parse_integer(title) && module.path.starts_with(prefix)) {
                // A bare index says too little, so it keeps its container's name.
                title = module.path.substr(prefix.substr(0, prefix.size() - 1).rfind('.') + 1);
            }
            const NodeId id = add_node(parent, stretch, title.empty() ? "model" : title);
            outline_.nodes[id].detail = module.type;
            add_children(id, stretch.first, stretch.end, stretch.call);
        }
    }

    const Symbols& symbols_;
    const Run& run_;
    const GpuReport& gpu_;
    std::vector<std::int64_t> kernel_times_;
    Outline outline_;
    CallId model_call_ = no_id;
};

}  // namespace

Outline build_outline(const Capture& capture) {
    return OutlineBuilder(capture).build();
}

TensorId headline_tensor(const Run& run, const OutlineNode& node) {
    if (node.kind != Kind::op && node.kind != Kind::module) {
        return no_id;
    }
    const Op& last = run.ops[node.end_op - 1];
    if (node.kind == Kind::module && !last.backward && !run.calls[node.call].outputs.empty()) {
        return run.calls[node.call].outputs.front();
    }
    // A backward group ends by storing its weight gradients, which says little about the group.
    const std::vector<TensorId> produced = produced_tensors(run, last);
    return produced.empty() || (node.kind == Kind::module && last.backward) ? no_id : produced.front();
}

}  // namespace graphstep
