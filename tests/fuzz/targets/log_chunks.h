#pragma once

#include <filesystem>
#include <string>

// The chunks of a log as text that a fuzzer can change: a line for each, with the number of its kind and then
// the integers that its bytes encode. A byte that is part of no integer is written as "b" and its value.
namespace graphstep {

std::string chunks_of_log(const std::filesystem::path& file);
/// Returns a log that holds the chunks, whatever they are, with checksums that match. Its next call replaces
/// it.
std::filesystem::path seal_chunks(std::string_view chunks);

}  // namespace graphstep
