// `frozen-value` for an optimizer's settings, and `changed-input`.

#include <spdlog/fmt/fmt.h>

#include <set>
#include <tuple>

#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

class ChangedValuesRule : public EventRule {
public:
    void see(const Event& event, EventContext& context) override {
        if (const auto* setting = event.as<OptimizerSetting>()) {
            check_setting(*setting, event.stack, context);
        } else if (const auto* arguments = event.as<ReplayArguments>()) {
            check_arguments(*arguments, event.stack, context);
        }
    }

private:
    struct CapturedSetting {
        std::string value;
        StackId step;
    };

    void check_setting(const OptimizerSetting& setting, StackId stack, EventContext& context) {
        const CapturedSetting& captured =
            settings_.try_emplace({setting.graph, setting.group, setting.name}, setting.value, stack)
                .first->second;
        if (captured.value == setting.value ||
            !reported_steps_.emplace(setting.graph, captured.step).second) {
            return;
        }
        Finding finding = finding_of(
            "frozen-value",
            fmt::format("The optimizer's {} is {} now, but the step was captured with {}, and every replay "
                        "uses that.",
                        setting.name, setting.value, captured.value),
            setting.name == "number of weights"
                ? "Capture the step again after adding weights to the optimizer."
                : "Keep this setting in one tensor on the device, and update that in place, as a scheduler "
                  "does.");
        finding.consequences = {context.consequence(stack, "the graph is replayed here")};
        context.report(std::move(finding), captured.step, setting.graph);
    }

    void check_arguments(const ReplayArguments& arguments, StackId stack, EventContext& context) {
        const std::string& prepared =
            prepared_shapes_.try_emplace(arguments.graph, arguments.shapes).first->second;
        if (prepared != arguments.shapes && reported_calls_.insert(arguments.graph).second) {
            context.report(
                finding_of(
                    "changed-input",
                    fmt::format("This call has {}, but the model was prepared for {}. Nimble copies a call's "
                                "tensors into its buffers unchecked, which broadcasts, converts or fails.",
                                arguments.shapes.empty() ? "no tensor" : arguments.shapes, prepared),
                    "Pad each batch to the prepared shape, or drop the last one."),
                stack, arguments.graph);
        }
    }

    std::map<std::tuple<GraphId, int, std::string>, CapturedSetting> settings_;
    std::set<std::pair<GraphId, StackId>> reported_steps_;
    std::map<GraphId, std::string> prepared_shapes_;
    std::set<GraphId> reported_calls_;
};

}  // namespace

std::unique_ptr<EventRule> changed_values_rule() {
    return std::make_unique<ChangedValuesRule>();
}

}  // namespace graphstep
