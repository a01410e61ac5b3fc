#include "core/rules/difference_reports.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>

#include "core/base/text.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

std::string line_key(const Frame& place) {
    return fmt::format("{}:{}", place.file, place.line);
}

std::string function_key(const Frame& place) {
    return fmt::format("{}:{}", place.file, place.function);
}

std::optional<std::int64_t> integer_in(const Argument& argument) {
    if (const auto* list = argument.as<Argument::Integers>(); list != nullptr && list->size() == 1) {
        return list->front();
    }
    const auto* wrapped = argument.as<WrappedNumber>();
    const auto* integer =
        wrapped != nullptr ? std::get_if<std::int64_t>(&wrapped->value) : argument.as<std::int64_t>();
    return integer != nullptr ? std::optional(*integer) : std::nullopt;
}

/// Equal for numbers that move in step, as a cursor and the end of its slice do, or a shift and its inverse.
std::string movement_key(const Run& run, const std::vector<const Argument*>& values) {
    std::string key;
    for (const Argument* value : values) {
        const auto number = integer_in(*value);
        const auto start = integer_in(*values.front());
        const auto* tensor = value->as<TensorRef>();
        key += " " + (number && start ? std::to_string(static_cast<std::uint64_t>(std::max(*number, *start)) -
                                                       static_cast<std::uint64_t>(std::min(*number, *start)))
                      : tensor != nullptr || value->as<Argument::List>() != nullptr
                          ? fmt::format("{}", fmt::ptr(value))
                          : argument_text(run, *value));
    }
    return key;
}

}  // namespace

bool input_shapes_differ(const RunDiff& diff) {
    return !std::ranges::equal(diff.left.run().inputs, diff.right.run().inputs,
                               [&](const Port& left, const Port& right) {
                                   return tensor_text(diff.left.run().tensors[left.tensor]) ==
                                          tensor_text(diff.right.run().tensors[right.tensor]);
                               });
}

std::string DifferenceReports::host_generator(int index) const {
    const Run& run = context_.run(index);
    if (const auto event = std::ranges::find(run.events, HostEventKind::random, &HostEvent::kind);
        event != run.events.end()) {
        return "Python's " + event->detail;
    }
    const bool on_host = std::ranges::any_of(run.ops, [&](const Op& op) {
        return op.generator != no_id && !op.writes.empty() && run.storages[op.writes.front()].on_host;
    });
    return on_host ? "a random host tensor" : "";
}

Finding& DifferenceReports::host_control(const RunDiff& diff, const Hunk& hunk,
                                         const EventLocation& location) {
    const Frame place = context_.place(location);
    Finding*& in_function = known_["host-control " + function_key(place)];
    if (in_function != nullptr) {
        context_.fold(*in_function, location, "also runs only sometimes");
        context_.blame_modules(location);
        return *in_function;
    }
    const int other = location.run == diff.left.index ? diff.right.index : diff.left.index;
    const std::string name(op_name(context_.symbols, context_.run(location.run).ops[location.op]));
    const std::string what =
        hunk.repeats
            ? fmt::format("The loop around {} ran {} in the capture, then {} in {}", name,
                          count_text(hunk.repeats->left, "time"), hunk.repeats->right,
                          run_name(context_.capture, diff.right.index))
            : fmt::format("{} ran in {} but not in {}", name, run_name(context_.capture, location.run),
                          run_name(context_.capture, other));
    const std::string generator = host_generator(location.run);
    std::string fix = generator.empty()
                          ? "Make the choice outside the captured code and capture each variant, or keep the "
                            "state in a tensor and choose with torch.where."
                          : "Draw the number on the device and choose with torch.where, or draw it outside "
                            "the captured code and capture each variant.";
    if (context_.capture.options.warm_ups == 0) {
        fix += " If this is first-call set-up, warm the model up before capturing.";
    }
    in_function = &context_.report(
        location, "host-control", Severity::error, Evidence::observed,
        fmt::format("{}. {} decides this, and Python does not run during a replay.", what,
                    generator.empty()
                        ? "Python state"
                        : "The call draws from " + generator + ", so that or other Python state"),
        std::move(fix));
    return *in_function;
}

Finding& DifferenceReports::frozen_value(const EventLocation& location, int argument) {
    const Frame place = context_.place(location);
    Finding*& on_line = known_["frozen-value " + line_key(place)];
    if (on_line != nullptr) {
        return *on_line;
    }
    const Run& captured = context_.run(location.run);
    const Op& op = captured.ops[location.op];
    std::vector<const Argument*> values{&op.arguments[argument]};
    std::vector<std::string> texts{argument_text(captured, op.arguments[argument])};
    for (const RunDiff& diff : context_.retrace_diffs) {
        if (const OpId partner = diff.partners[location.op]; partner != no_id) {
            values.push_back(&diff.right.op(partner).arguments[argument]);
            texts.push_back(argument_text(diff.right.run(), *values.back()));
        }
    }
    const Operator& called = context_.symbols.operators[op.operator_id];
    const std::string what = fmt::format("{} takes {}={} in successive calls", called.short_name(),
                                         called.parameters[argument], series_text(texts));
    Finding*& in_step = known_["frozen-value " + place.file + movement_key(captured, values)];
    if (in_step != nullptr) {
        context_.fold(*in_step, location, what);
    } else {
        const bool in_optimizer = is_optimizer_step(context_.stack_at(location));
        in_step =
            &context_.report(location, "frozen-value", Severity::error, Evidence::observed,
                             fmt::format("{}. The number is baked into the capture, so every replay uses {}.",
                                         what, texts.front()),
                             in_optimizer ? "Keep the optimizer's settings and step counts in tensors on the "
                                            "device, or call its step() after each replay."
                                          : "Keep the number in a tensor on the device and update that in "
                                            "place; index with index_copy_ or index_select.");
    }
    return *(on_line = in_step);
}

Finding& DifferenceReports::unforeseen_shape(const RunDiff& diff, const EventLocation& location,
                                             Hunk::Kind kind) {
    Finding*& on_line = known_["dynamic-shape " + line_key(context_.place(location))];
    if (on_line == nullptr) {
        const OpId partner = diff.partners[location.op];
        const bool inputs_differ = input_shapes_differ(diff);
        on_line = &context_.report(
            location, "dynamic-shape", Severity::error, Evidence::observed,
            fmt::format("{} in {}{}. A capture holds one set of shapes.",
                        diff.describe({kind, {location.op, location.op + 1}, {partner, partner + 1}}),
                        run_name(context_.capture, diff.right.index),
                        inputs_differ ? ", whose inputs have other shapes" : ""),
            inputs_differ ? "Pad the inputs to one shape, or capture a graph for each shape."
                          : "Give the result a fixed size and mask what is unused, or move this out of the "
                            "captured code.");
    }
    return *on_line;
}

void DifferenceReports::warm_up_differs(const RunDiff& diff, const Hunk& hunk,
                                        const EventLocation& location) {
    const bool retraces_agree = std::ranges::none_of(context_.retrace_diffs, [](const RunDiff& retrace) {
        return std::ranges::find(retrace.hunks, Hunk::Kind::structure, &Hunk::kind) != retrace.hunks.end();
    });
    if (!retraces_agree) {
        return;
    }
    // Set-up happens on the first call. A later difference beside a host generator is a rare branch.
    if (diff.right.index > 0 && !host_generator(diff.right.index).empty()) {
        host_control(diff, hunk, location);
        return;
    }
    Finding*& note = known_["lazy-setup"];
    const EventLocation where =
        hunk.right.size() > 0 ? context_.location(diff.right.index, hunk.right.first) : location;
    if (note != nullptr) {
        context_.fold(*note, where, "also differs during warm-up");
        return;
    }
    note = &context_.report(where, "lazy-setup", Severity::note, Evidence::observed,
                            fmt::format("The ops here differ in {}, and have settled by the capture. That is "
                                        "usually set-up on first use.",
                                        run_name(context_.capture, diff.right.index)),
                            "Nothing, as long as the model is warmed up before it is captured.");
}

}  // namespace graphstep
