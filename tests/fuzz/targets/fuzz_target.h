#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/error.h"

namespace graphstep {

/// One kind of input and what must hold for any bytes at all. The fuzzer and the property tests share them.
struct FuzzTarget {
    std::string_view name;
    /// Parses the input and uses the result as the product does. It throws `InputError` to refuse the input.
    /// Any other exception is a find.
    void (*check)(std::string_view input);
    /// Inputs that are accepted.
    std::vector<std::string> seeds;
    /// What the parser knows and the seeds lack, with spaces between.
    std::string_view words;

    bool accepts(std::string_view input) const;
};

FuzzTarget capture_target();
FuzzTarget migration_target();
FuzzTarget events_target();
FuzzTarget protocol_target();
FuzzTarget trace_target();
FuzzTarget nsight_target();
FuzzTarget snapshot_target();
FuzzTarget dot_target();
FuzzTarget slice_target();
FuzzTarget breakpoint_target();
FuzzTarget small_formats_target();

/// Throws `InputError`, which lists the names, for an unknown one.
FuzzTarget fuzz_target_named(std::string_view name);

/// Throws `std::logic_error` unless `holds`.
void require_property(bool holds, const char* property);

/// For a step whose refusal must not keep the later ones from running. False if it was refused.
bool unless_refused(const auto& step) {
    try {
        step();
        return true;
    } catch (const InputError&) {
        return false;
    }
}

/// Writes a file in a folder that lasts as long as the process.
std::filesystem::path scratch_file(std::string_view name, std::string_view bytes);

}  // namespace graphstep
