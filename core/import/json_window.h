#pragma once

#include <optional>
#include <string_view>

#include "core/import/text_source.h"

namespace graphstep {

inline constexpr int deepest_json_nesting = 200;

/// Finds where a JSON value ends, piece by piece, by its brackets and quotes alone.
class JsonExtent {
public:
    /// How much of `text` completes the value, or nothing if it goes on. Stops early if it is `too_deep`.
    std::optional<std::size_t> feed(std::string_view text);
    bool too_deep() const { return depth_ > deepest_json_nesting; }

private:
    int depth_ = 0;
    bool in_string_ = false;
    bool escaped_ = false;
};

/// Slides over JSON that is too large to hold, and knows where it is.
class JsonWindow {
public:
    static constexpr std::size_t largest_value = 16 << 20;

    JsonWindow(TextSource& source, const ImportProgress& progress) : source_(source), progress_(progress) {}

    /// What lies ahead, after reading on until it is `least` long or the file ends. A later call may move it.
    std::string_view ahead(std::size_t least);
    void advance(std::size_t bytes) { position_ += bytes; }
    /// Passes white space. Nothing at the end of the file.
    std::optional<char> peek();
    /// The length of the value that starts here, all of which is then ahead. Nothing if the file ends in it.
    std::optional<std::size_t> measure_value();
    /// Passes a value of any size. False if the file ends in it.
    bool skip_value();

    /// "line 12, column 3", of what is `offset` ahead.
    std::string place(std::size_t offset = 0) const;
    [[noreturn]] void fail(std::string_view problem, std::size_t offset = 0) const;
    [[noreturn]] void fail_as_too_deep(std::size_t offset) const;

private:
    TextSource& source_;
    const ImportProgress& progress_;
    std::string text_;
    std::size_t position_ = 0;
    /// Of the start of `text_`, from 0.
    std::int64_t line_ = 0;
    std::int64_t column_ = 0;
};

}  // namespace graphstep
