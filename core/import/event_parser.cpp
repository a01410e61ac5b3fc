#include "core/import/event_parser.h"

#include <simdjson.h>

#include <algorithm>
#include <cmath>

#include "core/base/text.h"
#include "core/import/json_window.h"

namespace graphstep {
namespace {

namespace lazy = simdjson::ondemand;

/// The difference of two such times still fits.
constexpr std::int64_t largest_microseconds = 2'000'000'000'000'000;

std::string_view without_trailing_space(std::string_view token) {
    while (!token.empty() && static_cast<unsigned char>(token.back()) <= ' ') {
        token.remove_suffix(1);
    }
    return token;
}

std::string_view unquoted(std::string_view token) {
    return token.size() >= 2 && token.front() == '"' ? token.substr(1, token.size() - 2) : token;
}

/// Kineto copies names into its JSON as they are: Windows paths, newlines, and bytes of other encodings.
std::string mended_strings(std::string_view text) {
    std::string fixed;
    bool in_string = false;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char character = text[at];
        const std::string_view next = text.substr(at + 1, 5);
        if (in_string && character == '\\') {
            const bool is_code =
                next.size() == 5 && next.front() == 'u' &&
                next.find_first_not_of("0123456789abcdefABCDEF", 1) == std::string_view::npos;
            const bool is_escape = is_code || next.find_first_of("\"\\/bfnrt") == 0;
            fixed += '\\';
            fixed += is_escape ? text[++at] : '\\';
        } else {
            in_string = in_string != (character == '"');
            fixed += in_string && static_cast<unsigned char>(character) < ' ' ? ' ' : character;
        }
    }
    return valid_utf8(fixed);
}

}  // namespace

class EventParser::Batch {
public:
    std::optional<Problem> parse(std::string_view text) {
        events.clear();
        arguments_.clear();
        counts_.clear();
        array_.reserve(text.size() + 2 + simdjson::SIMDJSON_PADDING);
        array_.assign(1, '[').append(text).append(1, ']');
        lazy::document document;
        if (const simdjson::error_code error = parser_.iterate(array_).get(document)) {
            return Problem{simdjson::error_message(error)};
        }
        try {
            for (auto element : document.get_array()) {
                reached_ = element.value().raw_json_token().data();
                read_event(element.value());
            }
        } catch (const simdjson::simdjson_error& error) {
            const char* at = reached_;
            if (error.error() == simdjson::TAPE_ERROR &&
                document.current_location().get(at) != simdjson::SUCCESS) {
                at = reached_;
            }
            return Problem{problem_text(error.error()),
                           static_cast<std::size_t>(std::max<std::ptrdiff_t>(at - array_.data() - 1, 0))};
        }
        if (!document.at_end()) {
            return Problem{"a bracket closes nothing"};
        }
        std::span<const SliceArgument> rest = arguments_;
        for (std::size_t index = 0; index < events.size(); ++index) {
            events[index].arguments = rest.first(counts_[index]);
            rest = rest.subspan(counts_[index]);
        }
        return std::nullopt;
    }

    std::vector<TraceEvent> events;

private:
    static std::string problem_text(simdjson::error_code error) {
        return error == simdjson::DEPTH_ERROR
                   ? "values nest deeper than the limit of " + std::to_string(deepest_json_nesting)
               : error == simdjson::STRING_ERROR ? "a string has a bad escape"
                                                 : "a comma, colon, quote or bracket is missing or misplaced";
    }

    static std::string_view raw_text(lazy::value value) {
        const std::string_view token = value.raw_json_token();
        if (!token.starts_with('{') && !token.starts_with('[')) {
            return without_trailing_space(token);
        }
        const std::string_view whole = without_trailing_space(value.raw_json().value());
        if (JsonExtent extent;
            whole.size() > deepest_json_nesting && extent.feed(whole) && extent.too_deep()) {
            throw simdjson::simdjson_error(simdjson::DEPTH_ERROR);
        }
        return whole;
    }

    static std::string_view plain_text(lazy::value value) {
        const std::string_view raw = raw_text(value);
        return raw.starts_with('"') && raw.find('\\') != std::string_view::npos
                   ? value.get_string(true).value()
               : raw == "null" ? std::string_view()
                               : unquoted(raw);
    }

    static std::string_view* field_of(TraceEvent& event, std::string_view key) {
        return key == "ph"                    ? &event.phase
               : key == "name"                ? &event.name
               : key == "cat"                 ? &event.category
               : key == "pid"                 ? &event.pid
               : key == "tid"                 ? &event.tid
               : key == "ts"                  ? &event.ts
               : key == "dur"                 ? &event.dur
               : key == "id" || key == "id2"  ? &event.id
               : key == "scope" || key == "s" ? &event.scope
               : key == "bp"                  ? &event.binding_point
                                              : nullptr;
    }

    void read_event(lazy::value element) {
        TraceEvent& event = events.emplace_back();
        const std::size_t before = arguments_.size();
        if (*reached_ != '{') {
            raw_text(element);
            counts_.push_back(0);
            return;
        }
        for (lazy::field field : element.get_object()) {
            const std::string_view key = field.escaped_key();
            reached_ = key.data();
            if (std::string_view* text = field_of(event, key)) {
                *text = plain_text(field.value());
            } else if (key == "args" && field.value().raw_json_token().starts_with('{')) {
                for (lazy::field argument : field.value().get_object()) {
                    const std::string_view name = argument.escaped_key();
                    reached_ = name.data();
                    arguments_.push_back({name, raw_text(argument.value())});
                }
            } else {
                raw_text(field.value());
            }
        }
        counts_.push_back(arguments_.size() - before);
    }

    lazy::parser parser_;
    std::string array_;
    const char* reached_ = nullptr;
    std::vector<SliceArgument> arguments_;
    /// By event, how many of the arguments are its own.
    std::vector<std::size_t> counts_;
};

std::string_view TraceEvent::argument(std::string_view key) const {
    const auto found = std::ranges::find(arguments, key, &SliceArgument::key);
    return found == arguments.end() || found->value == "null" ? std::string_view() : unquoted(found->value);
}

std::optional<std::int64_t> nanoseconds_of(std::string_view microseconds) {
    constexpr int most_digits = 16;
    const bool negative = microseconds.starts_with('-');
    const auto is_digit = [&](std::size_t at) {
        return at < microseconds.size() && microseconds[at] >= '0' && microseconds[at] <= '9';
    };
    std::size_t at = negative ? 1 : 0;
    std::int64_t whole = 0;
    int digits = 0;
    for (; is_digit(at) && digits < most_digits; ++at, ++digits) {
        whole = 10 * whole + (microseconds[at] - '0');
    }
    // In tenths of a nanosecond, to round by.
    std::int64_t fraction = 0;
    if (at < microseconds.size() && microseconds[at] == '.') {
        for (int scale = 1000; is_digit(++at); scale /= 10) {
            fraction += scale * (microseconds[at] - '0');
        }
    }
    if (at == microseconds.size() && digits > 0 && whole <= largest_microseconds) {
        return (negative ? -1 : 1) * (1000 * whole + (fraction + 5) / 10);
    }
    const std::optional<double> real = parse_real(microseconds);
    return real && std::abs(*real) <= static_cast<double>(largest_microseconds)
               ? std::optional(std::llround(static_cast<long double>(*real) * 1000))
               : std::nullopt;
}

std::optional<std::int64_t> whole_number(std::string_view text) {
    return parse_integer(text.substr(0, text.size() - (text.ends_with(".0") ? 2 : 0)));
}

EventParser::EventParser() : batch_(std::make_unique<Batch>()) {}
EventParser::~EventParser() = default;

std::optional<EventParser::Problem> EventParser::parse(std::string_view text) {
    return batch_->parse(text);
}

std::optional<EventParser::Problem> EventParser::parse_repaired(std::string_view text) {
    return batch_->parse(mended_strings(text));
}

std::span<const TraceEvent> EventParser::events() const {
    return batch_->events;
}

}  // namespace graphstep
