#pragma once

#include <filesystem>
#include <string>

// The tables of a capture of formats 1 to 3 as text that a fuzzer can change: a line for each row, with the
// table's name and then the cells but the id, between tabs.
namespace graphstep {

/// The file in tests/formats, unpacked. Its next call replaces it.
std::filesystem::path released_capture(int format);
std::string rows_of_capture(const std::filesystem::path& file);

/// Returns a capture file that holds the rows, whatever they are, under a checksum that matches. Its next
/// call replaces it. The checksum is made as docs/capture-format.md describes, without the product's code.
std::filesystem::path seal_rows(std::string_view rows);

}  // namespace graphstep
