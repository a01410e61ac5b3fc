#pragma once

#include <ostream>
#include <string_view>
#include <vector>

#include "core/arrays/array.h"

namespace graphstep {

bool safetensors_holds(std::string_view dtype);
bool looks_like_safetensors(std::string_view bytes);
/// The arrays point into `bytes`. Throws `InputError` with the cause.
std::vector<Array> parse_safetensors(std::string_view bytes);
void write_safetensors(std::ostream& file, std::vector<Array> arrays);

}  // namespace graphstep
