// Asks the op table about calls that were measured on a GPU. scripts/gpu_host/compare uses it.
//
// usage: op_table_query TORCH_VERSION, with one call on each line of stdin, as measure/ops.py describes them.
// For each it prints the rule that the table would report, or an empty line.

#include <iostream>

#include "core/analysis/op_knowledge.h"
#include "core/trace/json.h"

using namespace graphstep;

namespace {

Argument add_argument(const Json& described, Run& run) {
    if (described.is_array()) {
        Argument::List list;
        for (const Json& element : described) {
            list.push_back(add_argument(element, run));
        }
        return {std::move(list)};
    }
    if (!described.is_object()) {
        return described.is_boolean()          ? Argument{described.get<bool>()}
               : described.is_number_integer() ? Argument{described.get<std::int64_t>()}
               : described.is_number()         ? Argument{described.get<double>()}
               : described.is_string()         ? Argument{InternedString(described.get<std::string>())}
                                               : Argument();
    }
    const auto id = static_cast<TensorId>(run.tensors.size());
    run.storages.push_back({.opaque = described.value("opaque", false)});
    run.tensors.push_back({.storage = id,
                           .dtype = described.at("dtype").get<std::string>(),
                           .sizes = described.at("sizes").get<std::vector<std::int64_t>>()});
    return {TensorRef{.id = id,
                      .on_host = described.value("on_host", false),
                      .pinned = described.value("pinned", false),
                      .uncoalesced = described.value("uncoalesced", false)}};
}

std::string_view predicted_rule(const Json& described, int release) {
    const std::string name = described.at("op");
    const std::size_t dot = name.find('.');
    Operator called{name.substr(0, dot), dot == std::string::npos ? "" : name.substr(dot + 1)};
    Run run;
    Op op;
    for (const Json& argument : described.at("arguments")) {
        called.parameters.push_back(argument.at(0));
        op.arguments.push_back(add_argument(argument.at(1), run));
    }
    const OpCall call{called, run, op};
    if (const SyncCause* sync_cause = sync_cause_of(call, release)) {
        return sync_cause->kind == SyncCause::Kind::host_read ? "host-sync" : "dynamic-shape";
    }
    return misplaced_host_tensor(call) != nullptr ? "host-tensor" : "";
}

}  // namespace

int main(int count, char** words) try {
    if (count != 2) {
        throw std::runtime_error("give PyTorch's version");
    }
    for (std::string line; std::getline(std::cin, line);) {
        std::cout << predicted_rule(Json::parse(line), torch_release(words[1])) << '\n';
    }
    return 0;
} catch (const std::exception& error) {
    std::cerr << "op_table_query: " << error.what() << '\n';
    return 2;
}
