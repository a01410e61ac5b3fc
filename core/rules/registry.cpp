#include "core/rules/registry.h"

#include <spdlog/fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <stdexcept>

#include "core/base/error.h"

namespace graphstep {
namespace {

using enum Severity;
namespace needs = event_group;

constexpr auto registered_rules = std::to_array<Rule>({
    // The calls of a model. docs/rules.md
    {"host-sync", "a value read on the host", error},
    {"data-dependent-branch", "a branch on a tensor's value", error},
    {"data-dependent-loop", "a loop on a tensor's value", error},
    {"dynamic-shape", "a shape that changes", error},
    {"host-tensor", "host data used on the device", error},
    {"frozen-value", "a Python value baked into the graph", error, needs::graphs | needs::python},
    {"stale-state", "state bound to a new tensor", error, needs::ops},
    {"host-control", "a branch on a Python value", error},
    {"numeric-mismatch", "a replay that differs from the model", error, needs::ops},
    {"exception", "an exception", error, needs::python},
    {"crash", "a crash", error},
    {"timeout", "a call that does not end", error},
    {"non-finite", "a NaN or an infinity", warning},
    {"lazy-setup", "work that only the warm-up does", note},
    {"device-rng", "random numbers on the device", note},
    {"not-checked", "something that could not be seen", warning},
    // `prepare`. docs/prepare.md
    {"reseeded-generator", "a generator seeded inside the call", error},
    // A capture on a GPU. docs/cuda.md
    {"capture-error", "a call that CUDA cannot capture", error},
    {"unjoined-stream", "a forked stream that is not joined", error},
    {"other-stream", "work on a stream outside the capture", error},
    {"cross-capture-wait", "a wait for work outside the capture", error},
    {"graph-mismatch", "a CUDA graph that differs from the model", error},
    {"unrecorded-work", "a kernel launched outside the dispatcher", error},
    {"gpu-fault", "a fault on the GPU", error},
    // A whole program's graphs, streams and memory. docs/program-rules.md
    {"other-thread", "another thread's call that breaks a capture", error, needs::graphs},
    {"unregistered-generator", "a generator that the graph was not told of", error},
    {"compile-in-capture", "torch.compile compiling inside a capture", error, needs::python},
    {"stream-race", "two streams that use the same bytes", error, needs::all},
    {"host-race", "pinned memory used by the host and a stream", error, needs::all},
    {"reused-block", "memory reused while another stream needs it", error, needs::all},
    {"shared-pool", "memory that another graph of the pool writes", error, needs::all},
    {"overwritten-activations", "a forward pass repeated before its backward pass", error, needs::all},
    {"lost-gradient", "a gradient that the optimizer no longer sees", error, needs::all},
    {"unzeroed-gradient", "gradients that pile up over steps", error, needs::all},
    {"uninitialized-value", "unset memory that reaches a result", error, needs::all},
    {"unreplayed-output", "an output used before any replay", error, needs::all},
    {"stale-padding", "an earlier batch's rows that reach a result", warning, needs::all},
    {"state-reset", "state that is first made inside a capture", error, needs::all},
    {"warm-up-value", "a value that only the warm-up computed", warning, needs::all},
    {"warm-up-statistics", "running statistics moved by a warm-up", warning, needs::all},
    {"dead-input", "an input freed or rebound before a replay", error,
     needs::memory | needs::graphs | needs::python},
    {"overwritten-output", "an output read after a later replay", error, needs::graphs | needs::python},
    // A run. docs/run.md
    {"empty-graph", "a graph that does nothing", warning, needs::graphs},
    {"changed-input", "a Nimble call with other shapes", error, needs::python},
    {"no-capture", "a program that captures nothing", warning},
    {"no-such-module", "a --module that matches nothing", error},
    {"no-such-function", "a --function that matches nothing", error},
    {"not-kept", "a replay that could not be kept", note},
    {"not-recorded", "a failure of graphstep's own", error},
    // torch.compile and Triton. docs/compile.md
    {"out-of-bounds", "a Triton kernel that goes outside a tensor", error, needs::python},
    {"compile-skip", "a region that torch.compile does not capture", warning, needs::python},
    {"rerecorded-graph", "a graph that is recorded again and again", warning, needs::graphs | needs::python},
    {"graph-per-shape", "a graph for every shape", warning, needs::python},
    // A distributed job. docs/distributed.md
    {"collective-mismatch", "ranks that disagree on a collective", error},
    {"collective-timeout", "a rank that waits too long", error},
    {"rank-lost", "a rank that was killed or crashed", error},
    {"same-data", "ranks that get the same batches", warning},
    {"supplied-group", "a process group that graphstep supplied", note},
    {"made-up-values", "values from imitated ranks", note},
});

}  // namespace

std::span<const Rule> all_rules() {
    return registered_rules;
}

bool is_rule(std::string_view id) {
    return std::ranges::count(registered_rules, id, &Rule::id) > 0;
}

void require_rule(std::string_view id) {
    if (!is_rule(id)) {
        throw InputError("there is no rule {}; the rules are {}", id,
                         fmt::join(registered_rules | std::views::transform(&Rule::id), ", "));
    }
}

const Rule& rule_with_id(std::string_view id) {
    const auto* found = std::ranges::find(registered_rules, id, &Rule::id);
    return found != registered_rules.end() ? *found
                                           : throw std::logic_error("there is no rule " + std::string(id));
}

Finding finding_of(std::string_view rule, std::string message, std::string fix) {
    return {.rule = std::string(rule),
            .severity = rule_with_id(rule).severity,
            .message = std::move(message),
            .fix = std::move(fix)};
}

}  // namespace graphstep
