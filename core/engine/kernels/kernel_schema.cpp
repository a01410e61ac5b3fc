#include "core/engine/kernels/kernel_schema.h"

namespace graphstep {

KernelSchema::KernelSchema(const c10::OperatorHandle& op)
    : handle(op), info(describe_operator(op)), facts(facts_of(info.description)) {
    const std::vector<c10::Argument>& parameters = op.schema().arguments();
    for (const c10::Argument& result : op.schema().returns()) {
        const auto found = std::ranges::find_if(parameters, [&](const c10::Argument& parameter) {
            return result.alias_info() != nullptr && parameter.alias_info() != nullptr &&
                   parameter.alias_info()->beforeSets() == result.alias_info()->beforeSets();
        });
        returned_arguments.push_back(found != parameters.end() ? static_cast<int>(found - parameters.begin())
                                                               : no_id);
        shapes_tensors |= found == parameters.end();
    }
    shapes_tensors |= std::ranges::any_of(parameters, &c10::Argument::is_out);
    static constexpr auto products = std::to_array<std::string_view>(
        {"mm", "bmm", "addmm", "baddbmm", "addbmm", "mv", "addmv", "dot", "vdot", "_addmm_activation",
         "convolution", "_convolution", "convolution_backward"});
    is_product = std::ranges::count(products, info.description.short_name()) > 0;
    static constexpr auto norms = std::to_array<std::string_view>(
        {"native_layer_norm", "native_layer_norm_backward", "native_batch_norm", "native_batch_norm_backward",
         "_native_batch_norm_legit", "_batch_norm_with_update", "batch_norm_backward"});
    is_norm = std::ranges::count(norms, info.description.short_name()) > 0;
    generator_parameter = info.description.parameter("generator");
}

}  // namespace graphstep
