// `overwritten-output` for the graphs of torch.compile, whose outputs last only until the next step begins.

#include <spdlog/fmt/fmt.h>

#include "core/rules/program/event_rule.h"
#include "core/rules/registry.h"

namespace graphstep {
namespace {

class CompiledOutputsRule : public EventRule {
public:
    void forget_reported_lines() override { reported_.clear(); }
    void see(const Event& event, EventContext& context) override {
        const auto* use = event.as<CompiledOutputUse>();
        if (use == nullptr || !reported_.insert(context.place(use->made_at)).second) {
            return;
        }
        const std::string made = context.place_text(use->made_at);
        const std::string overwritten = context.place_text(use->overwritten_at);
        const std::string effect = fmt::format(
            fmt::runtime(use->raises ? "PyTorch raises when {} uses it."
                                     : "PyTorch says nothing, and {} gets whatever is there now."),
            context.place_text(event.stack));
        Finding finding =
            use->is_saved
                ? finding_of(
                      "overwritten-output",
                      fmt::format(
                          "The compiled call at {} saves a tensor for its backward pass in the memory of its "
                          "CUDA graphs. The call at {} begins a new step, and overwrites that memory. {}",
                          made, overwritten, effect),
                      "Call torch.compiler.cudagraph_mark_step_begin() once before each step, and not "
                      "between a forward pass and its backward pass. Or run the backward pass before the "
                      "next call.")
            : use->is_gradient
                ? finding_of(
                      "overwritten-output",
                      fmt::format(
                          "The compiled backward pass at {} leaves a gradient in the memory of its CUDA "
                          "graphs. The call at {} begins a new step, and overwrites that memory. {}",
                          made, overwritten, effect),
                      "Before the first backward pass, give each weight a gradient of its own: weight.grad = "
                      "torch.zeros_like(weight). Clear them with zero_grad(set_to_none=False). To keep a "
                      "gradient, clone it.")
                : finding_of(
                      "overwritten-output",
                      fmt::format("An output of the compiled call at {} lies in the memory of its CUDA "
                                  "graphs. The call at {} begins a new step, and overwrites that memory. {}",
                                  made, overwritten, effect),
                      "Keep a copy instead: call .clone() on it outside the compiled function, before the "
                      "next call. If both calls belong to one step, call "
                      "torch.compiler.cudagraph_mark_step_begin() before each step instead.");
        finding.consequences = {context.consequence(use->overwritten_at, "this call overwrites it"),
                                context.consequence(event.stack, "it is used here")};
        context.report(std::move(finding), use->made_at, use->graph);
    }
    bool needs_stream_order() const override { return false; }

private:
    std::set<Frame> reported_;
};

}  // namespace

std::unique_ptr<EventRule> compiled_outputs_rule() {
    return std::make_unique<CompiledOutputsRule>();
}

}  // namespace graphstep
