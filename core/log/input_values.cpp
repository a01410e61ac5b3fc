#include "core/log/input_values.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <set>

#include "core/analysis/dependencies.h"
#include "core/base/text.h"
#include "core/gpu/virtual_limits.h"
#include "core/trace/collective.h"
#include "core/trace/describe.h"

namespace graphstep {
namespace {

constexpr std::string_view hidden_value = "(hidden)";
constexpr std::int64_t largest_dimension = 8;

bool may_be_private(const Argument& value) {
    const auto* wrapped = value.as<WrappedNumber>();
    const auto* integer =
        wrapped != nullptr ? std::get_if<std::int64_t>(&wrapped->value) : value.as<std::int64_t>();
    if (integer != nullptr) {
        return *integer > largest_dimension || *integer < -largest_dimension;
    }
    return wrapped != nullptr || value.as<double>() != nullptr || value.as<std::complex<double>>() != nullptr;
}

/// Where Python first got hold of values that are not the host's own, or the end of the run.
OpId first_read(const Run& run) {
    const std::vector<bool> derived = derived_from_inputs(run);
    const auto is_data = [&](StorageId storage) {
        return !run.storages[storage].on_host || derived[storage];
    };
    const auto reading = std::ranges::find_if(run.ops, [&](const Op& op) {
        return std::ranges::any_of(op.reads, is_data) && op.writes.empty() && op.results.size() == 1 &&
               tensor_ids(op.results).empty();
    });
    const auto event = std::ranges::find(run.events, HostEventKind::read, &HostEvent::kind);
    const auto first = static_cast<OpId>(reading - run.ops.begin());
    return event == run.events.end() ? first : std::min(first, event->position);
}

/// Adds to `texts` how findings would have written the numbers.
void hide_numbers(const Run& run, Argument::List& values, std::set<std::string>& texts) {
    for (Argument& value : values) {
        if (auto* list = std::get_if<Argument::List>(&value.value)) {
            hide_numbers(run, *list, texts);
        } else if (auto* tensor = std::get_if<TensorRef>(&value.value);
                   tensor != nullptr && tensor->host_value) {
            texts.insert(argument_text(run, {*std::exchange(tensor->host_value, std::nullopt)}));
        } else if (may_be_private(value)) {
            texts.insert(argument_text(run, std::exchange(value, {InternedString(hidden_value)})));
        }
    }
}

/// For a figure that may be one element's magnitude.
void keep_leading_digits(double& figure) {
    figure = parse_real(fmt::format("{:.2g}", figure)).value_or(0);
}

/// Replaces the numbers in `text` for which `is_private` is true.
void hide_in_text(std::string& text, const auto& is_private) {
    for (std::size_t start = 0; (start = text.find_first_of("0123456789", start)) != std::string::npos;) {
        std::size_t end = std::min(text.find_first_not_of("0123456789.e+-", start), text.size());
        end = text.find_last_of("0123456789", end - 1) + 1;
        const bool is_in_name = start > 0 && std::isalpha(static_cast<unsigned char>(text[start - 1])) != 0;
        if (!is_in_name && is_private(text.substr(start, end - start))) {
            text.replace(start, end - start, hidden_value);
            end = start + hidden_value.size();
        }
        start = end;
    }
}

}  // namespace

void hide_input_values(Capture& capture) {
    std::set<std::string> texts;
    for (Run& run : capture.runs) {
        for (OpId op = first_read(run); op < std::ssize(run.ops); ++op) {
            if (!is_collective(capture.symbols.operators[run.ops[op].operator_id])) {
                hide_numbers(run, run.ops.edit(op).arguments, texts);
                hide_numbers(run, run.ops.edit(op).results, texts);
            }
        }
    }
    for (ReplayCheck& check : capture.replay_checks) {
        hide_in_text(check.values.interruption, [](const std::string& number) { return number.size() > 1; });
        std::ranges::for_each(check.values.ops, keep_leading_digits, &OpError::scale);
        for (OutputError& output : check.values.outputs) {
            for (const double value : {output.worst_left, output.worst_right}) {
                texts.insert(fmt::format("{:.8g}", value));
            }
            output.worst_left = output.worst_right = std::numeric_limits<double>::quiet_NaN();
            keep_leading_digits(output.deviation.scale);
            keep_leading_digits(output.deviation.largest);
            output.magnitudes.clear();
            output.distances.clear();
        }
    }
    if (capture.failure) {
        // Its finding has the same text, with the numbers hidden.
        capture.failure->message = limit_behind(capture.failure->message).value_or("");
    }
    for (Finding& finding : capture.findings) {
        // An exception's text may quote anything.
        const auto is_private = [&](const std::string& number) {
            return number.size() > 1 && (texts.contains(number) || texts.contains("-" + number) ||
                                         (finding.rule == "exception" && number.size() > 3));
        };
        hide_in_text(finding.message, is_private);
        for (Consequence& consequence : finding.consequences) {
            hide_in_text(consequence.message, is_private);
        }
    }
}

}  // namespace graphstep
