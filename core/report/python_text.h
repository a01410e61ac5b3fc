#pragma once

#include <complex>
#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

// Values as Python source. Whatever a string holds, it stays a string.
namespace graphstep {

std::string python_string(std::string_view text);
std::string python_number(bool value);
std::string python_number(std::int64_t value);
std::string python_number(double value);
std::string python_number(std::complex<double> value);

/// In lines, each ended by a newline.
void write_base64(std::ostream& file, std::string_view bytes);

}  // namespace graphstep
