#include "core/analysis/op_knowledge.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "core/trace/json.h"

namespace graphstep {
namespace {

constexpr std::string_view op_table_text =
#include "op_table.inc"
    ;

void read_facts(const Json& json, OpFacts& value) {
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(GRAPHSTEP_JSON_READ, allocates, ignores_self, unread_parameters,
                                             touches_files, hidden_writes, hidden_writes_if, host_parameters,
                                             on_host_unless_captured, host_result, copied_parameters,
                                             refuses_host_scalars, has_scratch_results))
}

bool asks_for_sparse_operand(const Json& condition) {
    const std::string name = condition.is_string() ? condition.get<std::string>() : "";
    return name.ends_with(".sparse") || name.ends_with(".uncoalesced");
}

/// Keyed by "name" or, where overloads differ, "name.overload". ATen's namespace is left out.
class OpTable : public std::map<std::string, OpFacts, std::less<>> {
public:
    OpTable() : json_(Json::parse(op_table_text)) {
        for (const Json& entry : json_.at("facts")) {
            for (const Json& name : entry.at("ops")) {
                read_facts(entry, (*this)[name]);
            }
        }
        add_hazards(json_.at("host_reads"), SyncCause::Kind::host_read);
        add_hazards(json_.at("dynamic_shapes"), SyncCause::Kind::dynamic_shape);
    }

private:
    void add_hazards(const Json& entries, SyncCause::Kind kind) {
        for (const Json& entry : entries) {
            const SyncCause sync_cause{kind,
                                       entry.at("parameter"),
                                       entry.at("reason"),
                                       entry.at("fix"),
                                       entry.contains("when") ? &entry.at("when") : nullptr,
                                       torch_release(entry.value("before", "")),
                                       asks_for_sparse_operand(entry.value("when", Json()))};
            for (const std::string name : entry.at("ops")) {
                // An overload's own entry starts from what holds for all overloads.
                const auto general = find(name.substr(0, name.find('.')));
                try_emplace(name, general != end() ? general->second : OpFacts())
                    .first->second.sync_causes.push_back(sync_cause);
            }
        }
    }

    Json json_;
};

}  // namespace

bool lists(const std::vector<std::string>& names, std::string_view name) {
    return std::ranges::find(names, name) != names.end();
}

int torch_release(std::string_view version) {
    int major = 0;
    int minor = 0;
    const char* const end = std::to_address(version.end());
    if (const char* dot = std::from_chars(std::to_address(version.begin()), end, major).ptr; dot != end) {
        std::from_chars(dot + 1, end, minor);
    }
    return std::clamp(major, 0, 99) * 100 + std::clamp(minor, 0, 99);
}

const OpFacts& facts_of(const Operator& called) {
    static const OpTable table;
    static const OpFacts ordinary;
    const std::string name(called.short_name());
    for (const std::string& key : {name + "." + called.overload, name}) {
        if (const auto found = table.find(key); found != table.end()) {
            return found->second;
        }
    }
    return ordinary;
}

bool writes_selected(const Operator& called) {
    static constexpr auto names = std::to_array<std::string_view>(
        {"index_put_", "_index_put_impl_", "index_copy_", "index_fill_", "index_add_", "index_reduce_",
         "masked_fill_", "masked_scatter_", "scatter_", "scatter_add_", "scatter_reduce_", "put_",
         "embedding_renorm_"});
    return std::ranges::count(names, called.short_name()) > 0;
}

const SyncCause* sync_cause_of(const OpCall& call, int release) {
    const std::vector<SyncCause>& sync_causes = facts_of(call.called).sync_causes;
    const auto found = std::ranges::find_if(sync_causes, [&](const SyncCause& sync_cause) {
        return (sync_cause.fixed_in == 0 || release < sync_cause.fixed_in) &&
               call.on_device(sync_cause.parameter) &&
               (sync_cause.when == nullptr || call.meets(*sync_cause.when));
    });
    return found != sync_causes.end() && !call.op.cpu_only ? &*found : nullptr;
}

const TensorRef* misplaced_host_tensor(const OpCall& call) {
    bool uses_device = false;
    bool uses_host = false;
    for_each_tensor(call.op.arguments,
                    [&](const TensorRef& tensor) { (tensor.on_host ? uses_host : uses_device) = true; });
    if (!uses_device || !uses_host || call.op.kind != OpKind::work || call.is_masked_fill()) {
        return nullptr;
    }
    const OpFacts& facts = facts_of(call.called);
    const TensorRef* misplaced = nullptr;
    for (std::size_t position = facts.ignores_self ? 1 : 0; position < call.op.arguments.size(); ++position) {
        const std::string& parameter = call.called.parameters[position];
        for_each_tensor(call.op.arguments[position], [&](const TensorRef& tensor) {
            // A kernel takes a 0-dim host tensor by value.
            const bool by_value =
                call.run.tensors[tensor.id].sizes.empty() && !lists(facts.copied_parameters, parameter);
            const bool graph_can_copy = tensor.pinned && call.is_true("non_blocking");
            if (tensor.on_host && !by_value && !graph_can_copy && !lists(facts.host_parameters, parameter) &&
                misplaced == nullptr) {
                misplaced = &tensor;
            }
        });
    }
    return misplaced;
}

}  // namespace graphstep
