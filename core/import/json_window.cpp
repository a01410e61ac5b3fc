#include "core/import/json_window.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/text.h"

namespace graphstep {
namespace {

constexpr std::size_t window_step_bytes = 1 << 17;

std::int64_t count_newlines(std::string_view text) {
    // Blocks of a fixed size with a narrow counter are what compilers vectorize at -O2.
    constexpr std::size_t block = 128;
    std::int64_t count = 0;
    for (; text.size() >= block; text.remove_prefix(block)) {
        unsigned char in_block = 0;
        for (std::size_t index = 0; index < block; ++index) {
            in_block += text[index] == '\n' ? 1 : 0;
        }
        count += in_block;
    }
    return count + std::ranges::count(text, '\n');
}

void move_over(std::string_view text, std::int64_t& line, std::int64_t& column) {
    const std::int64_t newlines = count_newlines(text);
    line += newlines;
    column = newlines == 0 ? column + std::ssize(text)
                           : static_cast<std::int64_t>(text.size() - text.rfind('\n') - 1);
}

}  // namespace

std::optional<std::size_t> JsonExtent::feed(std::string_view text) {
    for (std::size_t at = 0; at < text.size(); ++at) {
        const char character = text[at];
        if (in_string_) {
            in_string_ = escaped_ || character != '"';
            escaped_ = !escaped_ && character == '\\';
            if (!in_string_ && depth_ == 0) {
                return at + 1;
            }
        } else if (character == '"') {
            in_string_ = true;
        } else if (character == '{' || character == '[') {
            if (++depth_ > deepest_json_nesting) {
                return at;
            }
        } else if (depth_ == 0 && (character == ',' || character == '}' || character == ']')) {
            return at;
        } else if ((character == '}' || character == ']') && --depth_ == 0) {
            return at + 1;
        }
    }
    return std::nullopt;
}

std::string_view JsonWindow::ahead(std::size_t least) {
    if (text_.size() - position_ < least) {
        move_over(std::string_view(text_).substr(0, position_), line_, column_);
        text_.erase(0, std::exchange(position_, 0));
        while (text_.size() < least && source_.append_to(text_, window_step_bytes)) {
            progress_(source_.progress());
        }
    }
    return std::string_view(text_).substr(position_);
}

std::optional<char> JsonWindow::peek() {
    for (std::string_view text = ahead(1); !text.empty(); text = ahead(1)) {
        const std::size_t space = std::min(text.find_first_not_of(" \t\r\n"), text.size());
        advance(space);
        if (space < text.size()) {
            return text[space];
        }
    }
    return std::nullopt;
}

std::optional<std::size_t> JsonWindow::measure_value() {
    JsonExtent extent;
    for (std::size_t seen = 0; seen <= largest_value;) {
        const std::string_view more = ahead(seen + 1).substr(seen);
        const std::optional<std::size_t> end = extent.feed(more);
        if (extent.too_deep()) {
            fail_as_too_deep(seen + *end);
        }
        if (end || more.empty()) {
            return end ? std::optional(seen + *end) : std::nullopt;
        }
        seen += more.size();
    }
    fail("a value is longer than the limit of 16 MiB, or a quote or bracket is never closed");
}

bool JsonWindow::skip_value() {
    JsonExtent extent;
    for (std::string_view text = ahead(1); !text.empty(); text = ahead(1)) {
        const std::optional<std::size_t> end = extent.feed(text);
        if (extent.too_deep()) {
            fail_as_too_deep(*end);
        }
        advance(end.value_or(text.size()));
        if (end) {
            return true;
        }
    }
    return false;
}

std::string JsonWindow::place(std::size_t offset) const {
    std::int64_t line = line_;
    std::int64_t column = column_;
    move_over(std::string_view(text_).substr(0, position_ + offset), line, column);
    return fmt::format("line {}, column {}", line + 1, column + 1);
}

void JsonWindow::fail(std::string_view problem, std::size_t offset) const {
    throw InputError("{}, {}: {}", source_.name(), place(offset), problem);
}

void JsonWindow::fail_as_too_deep(std::size_t offset) const {
    fail(fmt::format("values nest deeper than the limit of {}", deepest_json_nesting), offset);
}

}  // namespace graphstep
