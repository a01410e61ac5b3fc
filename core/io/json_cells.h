#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/trace/json.h"

// A table's JSON cells. Those that every op and tensor has are converted without building a document, which
// would take most of the time to save and open a capture. The text is the same either way.
namespace graphstep {

std::string cell_text(const std::vector<std::int32_t>& numbers);
std::string cell_text(const std::vector<std::int64_t>& numbers);
std::string cell_text(const Argument::List& arguments);
template <typename T>
std::string cell_text(const T& value) {
    return json_text(value);
}

void read_cell(std::string_view text, std::vector<std::int32_t>& numbers);
void read_cell(std::string_view text, std::vector<std::int64_t>& numbers);
void read_cell(std::string_view text, Argument::List& arguments);
template <typename T>
void read_cell(std::string_view text, T& value) {
    parse_json(text).get_to(value);
}

}  // namespace graphstep
