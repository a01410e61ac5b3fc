#include "core/report/python_text.h"

#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "core/trace/json.h"

namespace graphstep {

// Python reads every escape that the JSON writer makes.
std::string python_string(std::string_view text) {
    return json_text(text);
}

std::string python_number(bool value) {
    return value ? "True" : "False";
}

std::string python_number(std::int64_t value) {
    return std::to_string(value);
}

std::string python_number(double value) {
    const std::string text = fmt::format("{}", value);
    if (!std::isfinite(value)) {
        return fmt::format("float(\"{}\")", text);
    }
    return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

std::string python_number(std::complex<double> value) {
    return fmt::format("complex({}, {})", python_number(value.real()), python_number(value.imag()));
}

void write_base64(std::ostream& file, std::string_view bytes) {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    constexpr std::size_t bytes_a_line = 81;
    for (std::size_t first = 0; first < bytes.size(); first += bytes_a_line) {
        const std::string_view part = bytes.substr(first, bytes_a_line);
        std::string line;
        for (std::size_t group = 0; group < part.size(); group += 3) {
            std::uint32_t bits = 0;
            for (std::size_t index = group; index < group + 3; ++index) {
                bits = bits << 8 | (index < part.size() ? static_cast<unsigned char>(part[index]) : 0);
            }
            for (std::size_t digit = 0; digit < 4; ++digit) {
                line += group + digit <= part.size() ? digits[bits >> (18 - 6 * digit) & 63] : '=';
            }
        }
        file << line << '\n';
    }
}

}  // namespace graphstep
